package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/rig"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(text)) {
		t.Errorf("got the error %v; want one with %q", err, text)
	}
}

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readFile(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// configFor reaches server with none of the user's own SSH files.
func configFor(t testing.TB, server *rig.SSHD, options ...string) Config {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	return Config{
		Host: server.User.Name + "@127.0.0.1", Port: server.Port, Options: options, ConfigFile: os.DevNull,
		IdentityFile: server.IdentityFile, KnownHostsFile: filepath.Join(t.TempDir(), "new dir", "known_%h"),
	}
}

func backend(t testing.TB, config Config) *Backend {
	t.Helper()
	b, err := New(config)
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// login runs a command to its end, and reports whether the system's ssh carried it.
func login(t testing.TB, b *Backend) (system bool, err error) {
	s, err := b.Open(t.Context(), nil)
	if err != nil {
		return false, err
	}
	defer s.Close()
	_, _ = io.WriteString(s, "echo $((6*7))\n")
	_ = s.CloseWrite()
	if got, err := io.ReadAll(s); err != nil || !strings.HasSuffix(string(got), "42\n") {
		return false, errors.Join(fmt.Errorf("the shell said %q", got), err)
	}
	_, system = s.(*systemStream)
	return system, nil
}

func wantLogin(t *testing.T, config Config, wantSystem bool) {
	t.Helper()
	if system, err := login(t, backend(t, config)); err != nil || system != wantSystem {
		t.Fatalf("options %q: system ssh %v, %v; want system ssh %v", config.Options, system, err, wantSystem)
	}
}

func wantRefusal(t *testing.T, config Config, text string) {
	t.Helper()
	_, err := login(t, backend(t, config))
	wantError(t, err, text)
}

// start returns a stream on which command has taken the shell's place.
func start(t testing.TB, b *Backend, command string) backends.Stream {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the stream must outlive it
	s, err := b.Open(ctx, nil)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	_, _ = io.WriteString(s, "printf '\\1'; exec "+command+"\n")
	for c := []byte{0}; c[0] != 1; {
		_, err = io.ReadFull(s, c)
		must(t, err)
	}
	return s
}

// eachClient runs test with the library, and with an option that needs the system's ssh.
func eachClient(t *testing.T, test func(t *testing.T, server *rig.SSHD, config Config, system bool)) {
	for name, options := range map[string][]string{"library": nil, "system": {"IPQoS=none"}} {
		t.Run(name, func(t *testing.T) {
			server := rig.NewSSHD(t)
			test(t, server, configFor(t, server, options...), options != nil)
		})
	}
}

func TestStream(t *testing.T) {
	eachClient(t, func(t *testing.T, _ *rig.SSHD, config Config, _ bool) {
		b := backend(t, config)
		s := start(t, b, "cat")
		sent, got := make([]byte, 8<<20), make([]byte, 8<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		go func(s backends.Stream) { _, _ = s.Write(sent); _ = s.CloseWrite() }(s)
		if _, err := io.ReadFull(s, got); err != nil || !bytes.Equal(sent, got) {
			t.Errorf("the bytes differ: %v", err)
		}
		if _, err := s.Read(got); !errors.Is(err, io.EOF) {
			t.Errorf("after the shell ended, Read gave %v", err)
		}

		var stderr bytes.Buffer
		s, err := b.Open(t.Context(), &stderr)
		must(t, err)
		defer s.Close()
		_, _ = io.WriteString(s, "head -c 3000000 /dev/zero >&2; echo oops >&2; exit 3\n")
		if _, err := io.ReadAll(s); err != nil || !strings.HasSuffix(stderr.String(), "\x00oops\n") {
			t.Errorf("got %d bytes of stderr, %v", stderr.Len(), err)
		}
	})
}

func TestCloseInterrupts(t *testing.T) {
	eachClient(t, func(t *testing.T, _ *rig.SSHD, config Config, _ bool) {
		b := backend(t, config)
		s := start(t, b, "sleep 600")
		failed := make(chan error, 2)
		go func() { _, err := s.Read(make([]byte, 1)); failed <- err }()
		go func() { _, err := s.Write(make([]byte, 32<<20)); failed <- err }()
		time.AfterFunc(50*time.Millisecond, func() { _ = s.Close() })
		if first, second := <-failed, <-failed; first == nil || second == nil {
			t.Error("Read or Write succeeded")
		}
		_, err := login(t, b)
		must(t, err)
	})
}

func TestTcshWithBanner(t *testing.T) {
	rig.Need(t, rig.Root, rig.Tcsh)
	eachClient(t, func(t *testing.T, server *rig.SSHD, config Config, system bool) {
		config.Host = server.TcshUser.Name + "@127.0.0.1"
		wantLogin(t, config, system)
	})
}

func TestConnectionIsKeptAndRemade(t *testing.T) {
	server := rig.NewSSHD(t)
	relay := rig.NewRelay(t, server.Addr)
	config := configFor(t, server)
	config.Port = relay.Port
	b := backend(t, config)
	loginOn := func(connections int) {
		t.Helper()
		if _, err := login(t, b); err != nil || relay.Connections() != connections {
			t.Fatalf("%d connections, %v; want %d", relay.Connections(), err, connections)
		}
	}
	loginOn(1)
	loginOn(1)
	server.Stop()
	server.Start(t)
	loginOn(2)
	relay.Blackhole()
	relay.Restore()
	loginOn(3)
}

func TestMoreStreamsThanSSHDHasChannels(t *testing.T) {
	b := backend(t, configFor(t, rig.NewSSHD(t, "MaxSessions 1", "MaxStartups 3")))
	start(t, b, "cat")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if _, err := login(t, b); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestHalfOpenConnection(t *testing.T) {
	eachClient(t, func(t *testing.T, server *rig.SSHD, config Config, _ bool) {
		relay := rig.NewRelay(t, server.Addr)
		config.Port = relay.Port
		plain := backend(t, config)
		r, err := plain.resolve(t.Context(), "127.0.0.1", plain.options, 0)
		must(t, err)
		if worst := r.aliveInterval * time.Duration(r.aliveCountMax+2); worst == 0 || worst >= 30*time.Second {
			t.Errorf("by default a dead link lasts %s", worst)
		}

		config.Options = append(config.Options, "ServerAliveInterval=1", "ServerAliveCountMax=1")
		b := backend(t, config)
		s := start(t, b, "cat")
		relay.Blackhole()
		_, err = s.Read(make([]byte, 1))
		wantError(t, err, "connection was lost")

		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if _, err := b.Open(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Open on a silent host gave %v", err)
		}
		config.Options = append(config.Options, "ConnectTimeout=1")
		wantRefusal(t, config, "timed out")
		relay.Restore()
		_, err = login(t, b)
		must(t, err)
	})
}

func TestQuietConnectionLives(t *testing.T) {
	b := backend(t, configFor(t, rig.NewSSHD(t), "ServerAliveInterval=1", "ServerAliveCountMax=2"))
	if got, err := io.ReadAll(start(t, b, "sh -c 'sleep 4.5; echo awake'")); err != nil || string(got) != "awake\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func BenchmarkStream(b *testing.B) {
	server := rig.NewSSHD(b)
	for _, client := range []string{"library", "system"} {
		config := configFor(b, server)
		if client == "system" {
			config.Options = []string{"IPQoS=none"}
		}
		s := start(b, backend(b, config), "cat")
		b.Run("round trip/"+client, func(b *testing.B) {
			for c := []byte{0}; b.Loop(); {
				_, _ = s.Write(c)
				_, err := io.ReadFull(s, c)
				must(b, err)
			}
		})
		s = start(b, backend(b, config), "cat /dev/zero")
		b.Run("download/"+client, func(b *testing.B) {
			b.SetBytes(1 << 20)
			for block := make([]byte, 1<<20); b.Loop(); {
				_, err := io.ReadFull(s, block)
				must(b, err)
			}
		})
	}
}
