package sshapi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/state"
)

const patience = 90 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A door is a Server with one local sandbox.
type door struct {
	*Server
	address, workspace string
	key                ssh.Signer
}

func open(t *testing.T, adjust func(*limits)) door {
	t.Helper()
	t.Parallel()
	root := t.TempDir()
	d, file := door{workspace: filepath.Join(root, "box")}, filepath.Join(root, "sandgate.yaml")
	must(t, os.Mkdir(d.workspace, 0o700))
	must(t, os.WriteFile(file, []byte("state_dir: state\nlisten: {ssh: '127.0.0.1:0'}\nsandboxes: [{name: box, working_dir: box, local: {unconfined: true}}]\n"), 0o600))
	cfg, err := config.Load(file)
	must(t, err)
	dir, err := state.Open(cfg.StateDir)
	must(t, err)
	log := slog.New(slog.DiscardHandler)
	g, err := gateway.New(cfg, dir, log, clockwork.NewRealClock())
	must(t, err)
	hostKey, err := dir.HostKey()
	must(t, err)
	d.key, err = dir.ClientKey("agent")
	must(t, err)
	listener, err := net.Listen("tcp", cfg.Listen.SSH)
	must(t, err)
	d.Server, d.address = New(g, listener, hostKey, log), listener.Addr().String()
	if adjust != nil {
		adjust(&d.limits)
	}
	served := make(chan error, 1)
	go func() { served <- d.Serve() }()
	t.Cleanup(func() {
		d.Shutdown(t.Context())
		must(t, errors.Join(<-served, g.Close(), dir.Close()))
	})
	return d
}

func (d door) dial(address string, auth ssh.AuthMethod) (*ssh.Client, error) {
	return ssh.Dial("tcp", address, &ssh.ClientConfig{User: "box", Auth: []ssh.AuthMethod{auth}, HostKeyCallback: ssh.FixedHostKey(d.hostKey.PublicKey())})
}

func (d door) login(t *testing.T, address string) (*ssh.Client, *ssh.Session) {
	t.Helper()
	client, err := d.dial(address, ssh.PublicKeys(d.key))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	session, err := client.NewSession()
	must(t, err)
	return client, session
}

// sleep starts a command that lasts, and returns its process id.
func sleep(t *testing.T, session *ssh.Session) int {
	t.Helper()
	stdout, err := session.StdoutPipe()
	must(t, err)
	must(t, session.Start("echo $$; exec sleep 300"))
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	must(t, err)
	return pid
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	for deadline := time.Now().Add(patience); syscall.Kill(pid, 0) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("process %d lives on", pid)
		}
	}
}

func wantExit(t *testing.T, err error, code int) {
	t.Helper()
	if exit, ok := errors.AsType[*ssh.ExitError](err); !ok || exit.ExitStatus() != code {
		t.Fatalf("the command ended with %v, want exit code %d", err, code)
	}
}

func TestSignalsAndClosingReachOneSession(t *testing.T) {
	d := open(t, nil)
	client, closed := d.login(t, d.address)
	signalled, err := client.NewSession()
	must(t, err)
	pid := sleep(t, closed)
	sleep(t, signalled)
	must(t, closed.Close())
	awaitEnd(t, pid)
	must(t, signalled.Signal(ssh.SIGINT))
	wantExit(t, signalled.Wait(), 130)
}

func TestLoginNeedsTheKeyItself(t *testing.T) {
	d := open(t, nil)
	for name, auth := range map[string]ssh.AuthMethod{
		"a password":        ssh.Password("secret"),
		"another key":       ssh.PublicKeys(d.hostKey),
		"a mismatched pair": ssh.PublicKeys(mismatched{d.hostKey, d.key.PublicKey()}),
	} {
		if _, err := d.dial(d.address, auth); err == nil {
			t.Errorf("%s logged in", name)
		}
	}
}

type mismatched struct {
	ssh.Signer
	public ssh.PublicKey
}

func (m mismatched) PublicKey() ssh.PublicKey { return m.public }

func TestAScriptThatBreaksOffNeverRuns(t *testing.T) {
	d := open(t, nil)
	_, first := d.login(t, d.address)
	must(t, first.Run("true"))
	for i := range 20 {
		client, session := d.login(t, d.address)
		stdin, err := session.StdinPipe()
		must(t, err)
		must(t, session.Start("sh"))
		_, err = io.WriteString(stdin, ": >ran\n")
		must(t, err)
		must(t, []io.Closer{client, session}[i%2].Close())
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	d.Shutdown(ctx)
	if _, err := os.Stat(filepath.Join(d.workspace, "ran")); err == nil {
		t.Error("the first part of a script ran")
	}
}

func TestOnlyADeadClientIsDropped(t *testing.T) {
	const silence = 1500 * time.Millisecond
	d := open(t, func(l *limits) { l.silence = silence })
	relay := rig.NewRelay(t, d.address)
	_, idle := d.login(t, d.address)
	sleep(t, idle)
	_, lost := d.login(t, net.JoinHostPort("127.0.0.1", strconv.Itoa(relay.Port)))
	pid := sleep(t, lost)
	relay.Blackhole()
	awaitEnd(t, pid)
	must(t, idle.Signal(ssh.SIGTERM))
	wantExit(t, idle.Wait(), 143)
}

func TestHandshakesHaveADeadlineAndACap(t *testing.T) {
	const deadline = time.Second
	d := open(t, func(l *limits) { l.handshakes, l.handshakeTime = 1, deadline })
	began := time.Now()
	mute, err := net.Dial("tcp", d.address)
	must(t, err)
	defer mute.Close()
	_, session := d.login(t, d.address)
	if time.Since(began) < deadline {
		t.Error("a second handshake did not wait for the first")
	}
	must(t, mute.SetReadDeadline(time.Now().Add(patience)))
	_, err = io.ReadAll(mute)
	must(t, err)
	must(t, session.Run("sleep 1.2")) // The deadline ends with the handshake.
}

func TestSessionsAndVariablesAreBounded(t *testing.T) {
	d := open(t, func(l *limits) { l.sessions = 1 })
	client, session := d.login(t, d.address)
	if _, err := client.NewSession(); err == nil || !strings.Contains(err.Error(), "sessions at most") {
		t.Errorf("a session over the cap gave %v", err)
	}
	for i := range 20 {
		_ = session.Setenv("V"+strconv.Itoa(i), strings.Repeat("x", 64<<10))
	}
	out, err := session.CombinedOutput("echo ran")
	wantExit(t, err, 125)
	if !strings.HasPrefix(string(out), "sandgate: the variables") {
		t.Errorf("the output is %q", out)
	}
}

func TestRequestsBehindARefusalAreAnswered(t *testing.T) {
	d := open(t, nil)
	_, session := d.login(t, d.address)
	for _, name := range append([]string{"pty-req", "x11-req"}, strings.Fields(strings.Repeat("auth-agent-req@openssh.com ", 40))...) {
		_, err := session.SendRequest(name, false, nil)
		must(t, err)
	}
	must(t, session.Run(`test -z "$SSH_AUTH_SOCK" && test ! -t 0`))
}

func TestABurstOfConnections(t *testing.T) {
	d := open(t, func(l *limits) { l.handshakes = 16 })
	call := func(word string) error {
		client, err := d.dial(d.address, ssh.PublicKeys(d.key))
		if err != nil {
			return err
		}
		defer client.Close()
		session, err := client.NewSession()
		if err != nil {
			return err
		}
		out, err := session.Output("printf " + word)
		if err == nil && string(out) != word {
			err = errors.New("the output is " + string(out))
		}
		return err
	}
	var calls sync.WaitGroup
	for i := range 200 {
		calls.Go(func() {
			if err := call(strconv.Itoa(i)); err != nil {
				t.Errorf("call %d: %v", i, err)
			}
		})
	}
	calls.Wait()
}
