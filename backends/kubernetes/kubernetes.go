// Package kubernetes starts shells in a container of a running Pod, through the
// API server. It needs the rights that kubectl exec does: to get pods, and to
// get and create pods/exec.
package kubernetes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/internal/handshake"
	"github.com/sandgate/sandgate/internal/kube"
)

// Config names a container of a Pod.
type Config struct {
	// Kubeconfig is a file's path. If it and Context are empty, the cluster is the one that this
	// process runs in. Otherwise, and outside a cluster, the choice is the one kubectl would make.
	Kubeconfig string
	// Context replaces the kubeconfig's current context.
	Context string
	// Namespace replaces that of the context, or of this process's own Pod.
	Namespace string
	// Pod is looked up anew for each shell, so one that is replaced under the same name is found again.
	Pod string
	// Container is the one that kubectl would choose, if empty.
	Container string
}

// A Backend starts shells in one Pod. It is safe for concurrent use.
type Backend struct {
	config  Config
	cluster *kube.Client
	closed  atomic.Bool
}

var _ backends.Backend = (*Backend)(nil)

// New checks config and chooses the cluster, which a later change of the kubeconfig does not alter.
// It does not connect.
func New(config Config) (*Backend, error) {
	if len(validation.IsDNS1123Subdomain(config.Pod)) > 0 {
		return nil, fmt.Errorf("%q is not a Pod's name: set pod to one that `kubectl get pods` lists", config.Pod)
	}
	cluster, err := kube.New(kube.Config{Kubeconfig: config.Kubeconfig, Context: config.Context, Namespace: config.Namespace})
	if err != nil {
		return nil, err
	}
	if kube.IsOwnPod(cluster.Namespace, config.Pod) {
		return nil, fmt.Errorf("%s is the gateway's own Pod, which holds its secrets: choose another", config.Pod)
	}
	return &Backend{config: config, cluster: cluster}, nil
}

// String names the Pod, its namespace and its cluster.
func (b *Backend) String() string {
	return fmt.Sprintf("Pod %s/%s on the cluster at %s", b.cluster.Namespace, b.config.Pod, b.cluster.REST.Host)
}

// Open starts sh in the container, with two or three requests to the API server.
// The cluster cannot kill it: the shell ends when it sees its input end.
func (b *Backend) Open(ctx context.Context, stderr io.Writer) (backends.Stream, error) {
	if b.closed.Load() {
		return nil, errors.New("the Kubernetes backend is closed")
	}
	pod, err := b.cluster.Pods().Get(ctx, b.config.Pod)
	if err != nil {
		return nil, b.explain(err)
	}
	if err := b.checkNoGatewaySecrets(ctx, pod); err != nil {
		return nil, err
	}
	container, err := runningContainer(pod, b.config.Container)
	if err != nil {
		return nil, fmt.Errorf("%s %w", b, err)
	}
	executor, err := b.executor(container)
	if err != nil {
		return nil, b.explain(err)
	}
	shell := newStream(executor, stderr)
	if err := handshake.Await(ctx, shell); err != nil {
		_ = shell.Close()
		if failure, ok := errors.AsType[execError](err); ok {
			err = failure.error
		}
		return nil, b.explain(err)
	}
	return shell, nil
}

// WorkingDir returns the directory in which shells start. It opens one to ask,
// since a Pod's description lacks what its image sets.
func (b *Backend) WorkingDir(ctx context.Context) (string, error) {
	shell, err := b.Open(ctx, nil)
	if err != nil {
		return "", err
	}
	defer shell.Close()
	defer context.AfterFunc(ctx, func() { _ = shell.Close() })()
	_, _ = io.WriteString(shell, "pwd; exit\n") // If this fails, so does the read.
	dir, err := bufio.NewReader(shell).ReadSlice('\n')
	if err != nil || dir[0] != '/' {
		return "", fmt.Errorf("%s did not name its working directory: set working_dir", b)
	}
	return string(dir[:len(dir)-1]), nil
}

// explain adds the remedy to an error. A runtime reports a failure to start
// as plain text, so that cause can only be told by its wording.
func (b *Backend) explain(err error) error {
	_, unreachable := errors.AsType[*net.OpError](err)
	switch text := err.Error(); {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gave up waiting for %s: %w", b, err)
	case unreachable:
		return fmt.Errorf("cannot reach %s: check that kubectl can: %w", b, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s does not exist: pick one from `kubectl get pods -n %s`", b, b.cluster.Namespace)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept the gateway's credentials: renew them, and start the gateway again: %w", b.cluster.REST.Host, err)
	case apierrors.IsForbidden(err), strings.Contains(text, "is forbidden"):
		return fmt.Errorf("%s is refused: the gateway needs get on pods, and get and create on pods/exec: %w", b, err)
	case strings.Contains(text, "executable file") && strings.Contains(text, "not found"):
		return fmt.Errorf("%s has no sh on its PATH: use an image that has sh and cat: %w", b, err)
	}
	return fmt.Errorf("%s: %w", b, err)
}

// Close refuses further shells. Open streams go on.
func (b *Backend) Close() error {
	b.closed.Store(true)
	return nil
}
