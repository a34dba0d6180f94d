// Package cluster gives tests a Kubernetes cluster. Its control plane is real: etcd, the API server
// with RBAC and Pod Security admission, the scheduler and some controllers, all on loopback. Its
// node is a stand-in, which runs Pods on the tests' Docker engine, with no network.
//
// If SANDGATE_TEST_KUBECONFIG names a kubeconfig, the tests use that cluster instead. They need
// the right to make namespaces there, and a default storage class.
package cluster

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/kube"
	"github.com/sandgate/sandgate/internal/rig"
)

// A Cluster is safe for concurrent use. Each test works in a [Namespace] of its own.
type Cluster struct {
	// Client has every right, and reaches all namespaces and the objects that have none.
	Client *kube.Client

	kubeconfig string

	// These are nil on a real cluster.
	plane  *controlPlane
	node   *node
	engine *rig.Docker
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Shared returns the cluster of this process, which starts at the first call and ends with the process.
// engine is not called for a real cluster. It must return an engine that lasts as long as the process.
func Shared(t testing.TB, engine func(testing.TB) *rig.Docker) *Cluster {
	t.Helper()
	if path := os.Getenv("SANDGATE_TEST_KUBECONFIG"); path != "" {
		path, err := filepath.Abs(path)
		check(t, err)
		client, err := kube.New(kube.Config{Kubeconfig: path})
		check(t, err)
		return &Cluster{Client: client.In(""), kubeconfig: path}
	}
	docker, etcd, apiServer := engine(t), rig.Tool(t, "etcd"), rig.Tool(t, "kube-apiserver")
	shared.once.Do(func() { shared.cluster, shared.err = start(docker, etcd, apiServer) })
	check(t, shared.err)
	return shared.cluster
}

func start(engine *rig.Docker, etcd, apiServer string) (*Cluster, error) {
	plane, err := startControlPlane(etcd, apiServer)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Client: plane.client, kubeconfig: plane.path("admin.kubeconfig"), plane: plane, engine: engine}
	c.node, err = startNode(context.Background(), plane, engine)
	return c, err
}

// NeedStandIn skips the test on a real cluster.
func (c *Cluster) NeedStandIn(t testing.TB) {
	t.Helper()
	if c.plane == nil {
		t.Skip("cannot be done to the cluster of SANDGATE_TEST_KUBECONFIG")
	}
}

// Image returns the name under which the cluster finds the image, or a public one that is like it.
// The stand-in pulls nothing: it reports an image that its engine lacks as one that cannot be pulled.
func (c *Cluster) Image(t testing.TB, image rig.Image) string {
	t.Helper()
	if c.engine != nil {
		return c.engine.Import(t, image)
	}
	return map[rig.Image]string{rig.Busybox: "busybox:1.37", rig.Tools: "buildpack-deps:bookworm"}[image]
}

// RestartAPIServer kills the API server, calls the meanwhile functions, and starts the server again
// at the same address. Pods keep running. Every user of the cluster notices, so the test must not
// be parallel. It is skipped on a real cluster.
func (c *Cluster) RestartAPIServer(t testing.TB, meanwhile ...func()) {
	t.Helper()
	c.NeedStandIn(t)
	c.plane.stopServers()
	defer func() { check(t, c.plane.startServers()) }()
	for _, f := range meanwhile {
		f()
	}
}

// await fails the test with the last error of try, unless try succeeds within two minutes.
func await(t testing.TB, try func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	check(t, retry(ctx, try))
}

// retry calls try until it succeeds or ctx ends, and returns its last error.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
