package docker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/docker/docker/pkg/stdcopy"

	"github.com/sandgate/sandgate/internal/rig"
)

// isolate hides the user's own Docker settings, and returns an empty directory of them.
func isolate(t *testing.T) string {
	for _, name := range []string{"HOST", "CONTEXT", "TLS", "TLS_VERIFY", "CERT_PATH", "API_VERSION"} {
		t.Setenv("DOCKER_"+name, "")
	}
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v; want one with %q", err, text)
	}
}

func backend(t *testing.T, config Config) *Backend {
	t.Helper()
	b, err := New(config)
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestEngine(t *testing.T) {
	isolate(t)
	d := rig.NewDocker(t)
	id := d.Run(t, rig.Busybox, "--name", "box", "--user", "7:7", "-w", "/workspace")
	open := func(name, user string) error {
		_, err := backend(t, Config{Host: d.Host, Container: name, User: user}).Open(t.Context(), nil)
		return err
	}

	t.Run("inspect", func(t *testing.T) {
		got, err := backend(t, Config{Host: d.Host, Container: id}).Inspect(t.Context())
		if want := (Container{id, "box", "7:7", string(rig.Busybox), "/workspace"}); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
	t.Run("user, stderr and half-close", func(t *testing.T) {
		for user, want := range map[string]string{"": "7\n", "1000:1000": "1000\n"} {
			var stderr bytes.Buffer
			ctx, cancel := context.WithCancel(t.Context())
			s, err := backend(t, Config{Host: d.Host, Container: "box", User: user}).Open(ctx, &stderr)
			cancel()
			must(t, err)
			_, err = io.WriteString(s, "echo oops >&2; cat; id -u\n")
			must(t, errors.Join(err, s.CloseWrite()))
			if got, err := io.ReadAll(s); err != nil || string(got) != want || stderr.String() != "oops\n" {
				t.Errorf("user %q: stdout %q, stderr %q, %v", user, got, &stderr, err)
			}
			must(t, s.Close())
		}
	})
	t.Run("exact bytes, then Close interrupts", func(t *testing.T) {
		s, err := backend(t, Config{Host: d.Host, Container: "box"}).Open(t.Context(), nil)
		must(t, err)
		_, _ = io.WriteString(s, "echo; exec cat\n")
		_, err = io.ReadFull(s, make([]byte, 1))
		must(t, err)
		sent, got := make([]byte, 8<<20), make([]byte, 8<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		go func() { _, _ = s.Write(sent) }()
		if _, err := io.ReadFull(s, got); err != nil || !bytes.Equal(sent, got) {
			t.Errorf("the bytes differ: %v", err)
		}
		time.AfterFunc(20*time.Millisecond, func() { _ = s.Close() })
		if _, err := s.Read(got); err == nil {
			t.Error("Read succeeded after Close")
		}
	})
	t.Run("errors", func(t *testing.T) {
		wantError(t, open("nowhere", ""), `"nowhere" does not exist`)
		wantError(t, open("box", "nemo"), "no such user")
		wantError(t, open("box", "0:nemo"), "no such user or group")
		d.CLI(t, "exec", "-u", "0", "box", "sh", "-c", `while p=$(which sh); do rm "$p"; done`)
		wantError(t, open("box", ""), "has no sh")
		d.CLI(t, "pause", "box")
		wantError(t, open("box", ""), "docker unpause box")
		d.CLI(t, "unpause", "box")
		d.CLI(t, "stop", "-t", "0", "box")
		wantError(t, open("box", ""), "docker start box")
	})
}

func TestUnreachableEngine(t *testing.T) {
	isolate(t)
	_, err := backend(t, Config{Host: "unix://" + rig.Dir(t) + "/none.sock", Container: "box"}).Open(t.Context(), nil)
	wantError(t, err, "cannot reach the Docker engine at unix://")
}

func TestOpenGivesUpOnAHungEngine(t *testing.T) {
	isolate(t)
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/start") {
			cancel()
			<-release
		}
		_, _ = io.WriteString(w, `{"Id":"1"}`)
	}))
	defer server.Close()
	defer close(release)
	_, err := backend(t, Config{Host: "tcp://" + server.Listener.Addr().String(), Container: "box"}).Open(ctx, nil)
	wantError(t, err, "gave up waiting")
}

func TestTLS(t *testing.T) {
	dir := isolate(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"Id":"1","State":{"Running":true},"Config":{}}`)
	}))
	defer server.Close()
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	config := Config{Host: "tcp://" + server.Listener.Addr().String(), Container: "box"}
	_, err := backend(t, config).Inspect(t.Context())
	wantError(t, err, "certificate")
	must(t, os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	_, err = backend(t, config).Inspect(t.Context())
	must(t, err)
}

func TestChooseEngine(t *testing.T) {
	dir := isolate(t)
	want := func(given, host string) {
		t.Helper()
		if got := backend(t, Config{Host: given, Container: "box"}).config.Host; got != host {
			t.Errorf("got %q, want %q", got, host)
		}
	}
	for _, name := range []string{"a", "b"} {
		meta := filepath.Join(dir, "contexts/meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
		must(t, os.MkdirAll(meta, 0o700))
		must(t, os.WriteFile(meta+"/meta.json", []byte(`{"Endpoints":{"docker":{"Host":"unix:///`+name+`"}}}`), 0o600))
	}
	want("", "unix:///var/run/docker.sock")
	must(t, os.WriteFile(dir+"/config.json", []byte(`{"currentContext":"a"}`), 0o600))
	want("", "unix:///a")
	t.Setenv("DOCKER_CONTEXT", "b")
	want("", "unix:///b")
	t.Setenv("DOCKER_CONTEXT", "gone")
	_, err := New(Config{Container: "box"})
	wantError(t, err, `context "gone"`)
	t.Setenv("DOCKER_HOST", "unix:///env")
	want("", "unix:///env")
	want("unix:///given", "unix:///given")

	for _, config := range []Config{{}, {Container: "../x"}, {Container: "a", Host: "/x.sock"}, {Container: "a", Host: "ssh://h"}} {
		if _, err := New(config); err == nil {
			t.Errorf("New(%+v) passed", config)
		}
	}
}

type recording struct {
	net.Conn
	data io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.data.Read(p) }

func TestFrames(t *testing.T) {
	var wire, stderr bytes.Buffer
	for i, text := range []string{"ab", "cd", "", "e", "fgh"} {
		_, _ = stdcopy.NewStdWriter(&wire, stdcopy.Stdout+stdcopy.StdType(i%2)).Write([]byte(text))
	}
	read := func(data []byte) ([]byte, error) {
		return io.ReadAll(newStream(recording{data: iotest.OneByteReader(bytes.NewReader(data))}, &stderr))
	}
	if got, err := read(wire.Bytes()); err != nil || string(got) != "abfgh" || stderr.String() != "cde" {
		t.Errorf("stdout %q, stderr %q, %v", got, &stderr, err)
	}
	for _, cut := range []int{3, 9, 19} {
		if _, err := read(wire.Bytes()[:cut]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
	_, _ = stdcopy.NewStdWriter(&wire, stdcopy.Systemerr).Write([]byte("broken"))
	_, err := read(wire.Bytes())
	wantError(t, err, "broken")
}
