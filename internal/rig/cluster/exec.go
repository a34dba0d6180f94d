package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"
)

// serve answers the API server's exec requests, and nobody else's, until the process ends.
func (n *node) serve() error {
	pair, err := tls.X509KeyPair(n.plane.cert, n.plane.key)
	if err != nil {
		return err
	}
	clients := x509.NewCertPool()
	clients.AddCert(pair.Leaf)
	listener, err := tls.Listen("tcp4", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert})
	if err != nil {
		return err
	}
	n.port = int32(listener.Addr().(*net.TCPAddr).Port)
	mux := http.NewServeMux()
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", n.serveExec)
	go func() { _ = (&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener) }()
	return nil
}

func (n *node) serveExec(rw http.ResponseWriter, r *http.Request) {
	w, err := n.worker(r.PathValue("namespace"), r.PathValue("pod"))
	if err != nil {
		http.Error(rw, err.Error(), http.StatusNotFound)
		return
	}
	name := r.PathValue("container")
	if !w.running(name) {
		http.Error(rw, fmt.Sprintf("container not found (%q)", name), http.StatusInternalServerError)
		return
	}
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(rw, err.Error(), http.StatusBadRequest)
		return
	}
	var executor remotecommand.Executor = dockerExecutor{n}
	if w.simulated() {
		executor = processExecutor{}
	}
	remotecommand.ServeExec(rw, r, executor, "", "", w.containerName(name), r.URL.Query()["command"], options,
		4*time.Hour, remotecommand.DefaultStreamCreationTimeout, remotecommand.SupportedStreamingProtocols)
}

func (w *worker) running(name string) bool {
	select {
	case <-w.ended:
		return false
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.pod.Status.ContainerStatuses {
		if c.Name == name {
			return c.State.Running != nil
		}
	}
	return false
}

// A dockerExecutor runs commands in the engine's containers. Sandgate never asks it for a terminal.
type dockerExecutor struct{ *node }

func (e dockerExecutor) ExecInContainer(ctx context.Context, _, _, name string, argv []string,
	stdin io.Reader, stdout, stderr io.WriteCloser, tty bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	if tty {
		return errors.New("the stand-in node has no terminals")
	}
	created, err := e.docker.ContainerExecCreate(ctx, name, container.ExecOptions{
		Cmd: argv, AttachStdin: stdin != nil, AttachStdout: stdout != nil, AttachStderr: stderr != nil,
	})
	if err != nil {
		return err
	}
	stream, err := e.docker.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return err
	}
	defer stream.Close()
	if stdin != nil {
		go func() {
			_, _ = io.Copy(stream.Conn, stdin)
			_ = stream.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(orDiscard(stdout), orDiscard(stderr), stream.Reader); err != nil {
		return err
	}
	for {
		state, err := e.docker.ContainerExecInspect(ctx, created.ID)
		if err != nil {
			return err
		}
		if !state.Running {
			return exitError(state.ExitCode)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

func exitError(code int) error {
	if code == 0 {
		return nil
	}
	return utilexec.CodeExitError{Err: fmt.Errorf("exit status %d", code), Code: code}
}
