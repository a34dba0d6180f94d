package kubernetes

import (
	"context"
	"errors"
	"io"
	"net/http"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream"
)

// executor runs sh over a WebSocket, or over SPDY where that is refused. It offers
// only version 5 of the WebSocket protocol, since no earlier one can close standard input.
func (b *Backend) executor(container string) (remotecommand.Executor, error) {
	url := b.cluster.Pods().Request(http.MethodPost).Name(b.config.Pod).SubResource("exec").
		Param("container", container).Param("command", "sh").
		Param("stdin", "true").Param("stdout", "true").Param("stderr", "true").URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(b.cluster.REST, http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(b.cluster.REST, http.MethodPost, url)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// An execError says why the cluster did not start a shell, or lost it.
type execError struct{ error }

func (e execError) Unwrap() error { return e.error }

// A stream is the near ends of two pipes, whose far ends an executor copies.
type stream struct {
	stdin  *io.PipeWriter
	stdout *io.PipeReader
	cancel context.CancelFunc
}

func newStream(executor remotecommand.Executor, stderr io.Writer) *stream {
	if stderr == nil {
		stderr = io.Discard
	}
	// The zero logger keeps client-go from printing what Read reports.
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	go func() {
		defer cancel()
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: input, Stdout: output, Stderr: stderr})
		if _, exited := errors.AsType[exec.CodeExitError](err); exited {
			err = nil
		} else if err != nil {
			err = execError{err}
		}
		_ = output.CloseWithError(err)
		_ = input.CloseWithError(err)
	}()
	return &stream{stdin, stdout, cancel}
}

func (s *stream) Read(p []byte) (int, error)  { return s.stdout.Read(p) }
func (s *stream) Write(p []byte) (int, error) { return s.stdin.Write(p) }
func (s *stream) CloseWrite() error           { return s.stdin.Close() }

func (s *stream) Close() error {
	_ = s.stdin.Close()
	s.cancel()
	return s.stdout.Close()
}
