package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/sandgate/sandgate/internal/rig"
)

// The end-to-end tests use a real API server. These use servers that speak only
// one protocol, or that misbehave.

// A runtime does in a container what exec asks for.
type runtime func(stdin io.Reader, stdout, stderr io.Writer) error

func (run runtime) ExecInContainer(_ context.Context, _, _, _ string, _ []string, stdin io.Reader, stdout, stderr io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration) error {
	return run(stdin, stdout, stderr)
}

func shell(stdin io.Reader, stdout, stderr io.Writer) error {
	cmd := exec.Command("sh")
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/usr", stdin, stdout, stderr, time.Minute
	return cmd.Run()
}

// bySPDY also speaks the WebSocket protocols that cannot close standard input.
func bySPDY(run runtime) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		remotecommand.ServeExec(w, r, run, "", "", "", nil, &remotecommand.Options{Stdin: true, Stdout: true, Stderr: true},
			time.Minute, time.Minute, []string{remotecommand.StreamProtocolV4Name})
	}
}

func byWebSocket(run runtime) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{remotecommand.StreamProtocolV5Name: {
			Binary: true, Channels: []wsstream.ChannelType{wsstream.ReadChannel, wsstream.WriteChannel, wsstream.WriteChannel},
		}})
		if _, channels, err := conn.Open(w, r); err == nil {
			_ = run(channels[0], channels[1], channels[2])
			_ = conn.Close()
		}
	}
}

func runningPod(containers ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.APIVersion, pod.Kind, pod.Status.Phase = "v1", "Pod", corev1.PodRunning
	for _, name := range containers {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
	}
	return pod
}

// servePod returns a backend for the one Pod of a server, and the relay between them.
func servePod(t *testing.T, serveExec http.HandlerFunc) (*Backend, *rig.Relay) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/agents/pods/dev/exec", serveExec)
	mux.HandleFunc("/api/v1/namespaces/agents/pods/dev", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(runningPod("main"))
	})
	mux.HandleFunc("/api/v1/namespaces/agents/pods", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden) // The rights of kubectl exec must be enough.
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	relay := rig.NewRelay(t, server.Listener.Addr().String())
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	noError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `current-context: a
contexts: [{name: a, context: {cluster: a, namespace: agents}}]
clusters: [{name: a, cluster: {server: "http://127.0.0.1:%d"}}]`, relay.Port), 0o600))
	b, err := New(Config{Kubeconfig: kubeconfig, Pod: "dev"})
	noError(t, err)
	return b, relay
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func byBothProtocols(t *testing.T, test func(*testing.T, *Backend, *rig.Relay)) {
	for name, serve := range map[string]func(runtime) http.HandlerFunc{"WebSocket": byWebSocket, "SPDY": bySPDY} {
		t.Run(name, func(t *testing.T) {
			b, relay := servePod(t, serve(shell))
			test(t, b, relay)
		})
	}
}

func TestOutputOutlastsInputAndTheStartsContext(t *testing.T) {
	byBothProtocols(t, func(t *testing.T, b *Backend, _ *rig.Relay) {
		var stderr strings.Builder
		ctx, cancel := context.WithCancel(t.Context())
		s, err := b.Open(ctx, &stderr)
		cancel()
		noError(t, err)
		defer s.Close()
		_, err = io.WriteString(s, "trap 'echo ended; echo complaint >&2' EXIT\n"+strings.Repeat("# a long script\n", 1<<16))
		noError(t, errors.Join(err, s.CloseWrite()))
		stdout, err := io.ReadAll(s)
		if string(stdout) != "ended\n" || stderr.String() != "complaint\n" || err != nil {
			t.Errorf("got %q, %q and %v", stdout, stderr.String(), err)
		}
	})
}

func TestCutOrClosedStreamFails(t *testing.T) {
	byBothProtocols(t, func(t *testing.T, b *Backend, relay *rig.Relay) {
		for name, end := range map[string]func(io.Closer){"cut": func(io.Closer) { relay.Cut() }, "closed": func(s io.Closer) { _ = s.Close() }} {
			s, err := b.Open(t.Context(), nil)
			noError(t, err)
			go end(s)
			if _, err := s.Read(make([]byte, 1)); err == nil {
				t.Errorf("a %s stream was read", name)
			}
			if _, err := io.WriteString(s, strings.Repeat("\n", 1<<20)); err == nil {
				t.Errorf("a %s stream was written", name)
			}
		}
	})
}

func TestWorkingDir(t *testing.T) {
	b, _ := servePod(t, byWebSocket(shell))
	if dir, err := b.WorkingDir(t.Context()); dir != "/usr" {
		t.Errorf("got %q and %v", dir, err)
	}
}

func TestImageWithNoShell(t *testing.T) {
	b, _ := servePod(t, bySPDY(func(io.Reader, io.Writer, io.Writer) error {
		return errors.New(`exec: "sh": executable file not found in $PATH`)
	}))
	_, err := b.Open(t.Context(), nil)
	wantError(t, err, "has no sh on its PATH")
}

func TestOpenGivesUpOnASilentServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b, _ := servePod(t, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	_, err := b.Open(ctx, nil)
	wantError(t, err, "gave up waiting for Pod agents/dev")
}

func TestChoiceOfContainer(t *testing.T) {
	pod := runningPod("proxy", "main")
	choose := func(name, want string) {
		t.Helper()
		if got, err := runningContainer(pod, name); got != want {
			t.Errorf("for %q, got %q and %v, want %q", name, got, err, want)
		}
	}
	choose("", "proxy")
	pod.Annotations = map[string]string{defaultContainerAnnotation: "main"}
	choose("", "main")
	choose("proxy", "proxy")

	_, err := runningContainer(pod, "other")
	wantError(t, err, "one of proxy, main")
	pod.Status.ContainerStatuses[1].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	_, err = runningContainer(pod, "")
	wantError(t, err, "CrashLoopBackOff")
	choose("proxy", "proxy")
}
