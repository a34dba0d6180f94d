package rig

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestDocker(t *testing.T) {
	t.Parallel()
	d := NewDocker(t)
	if got := d.CLI(t, "exec", d.Run(t, Busybox, "--user", "1000"), "sh", "-c", "test ! -e /lib && id -u"); got != "1000" {
		t.Errorf("the busybox container's user is %q, want 1000", got)
	}
	const push = `cd /workspace && git init -q --bare remote && git init -qb main repo && cd repo &&
		git -c user.name=a -c user.email=a@example.com commit -qm first --allow-empty &&
		git push -q ../remote main && git -C ../remote log --format=%s main`
	for _, flags := range [][]string{nil, Toolchains()} {
		if got := d.CLI(t, "exec", d.Run(t, Tools, flags...), "bash", "-c", push); got != "first" {
			t.Errorf("with %q, the pushed commit is %q, want first", flags, got)
		}
	}
	if mounts, err := os.ReadFile("/proc/self/mounts"); err != nil || bytes.Contains(mounts, []byte(d.dir)) {
		t.Errorf("the engine's mounts show on this machine (%v):\n%s", err, mounts)
	}
}

func TestSSHDRestarts(t *testing.T) {
	t.Parallel()
	s := NewSSHD(t)
	home, err := output(s.Command(s.User, `test "$(id -u)" != 0 && echo "$HOME"`))
	if err != nil || home != s.User.Home {
		t.Fatalf("HOME is %q (%v), want %s", home, err, s.User.Home)
	}
	s.Stop()
	if s.Command(s.User, "true").Run() == nil {
		t.Error("a stopped server ran a command")
	}
	s.Start(t)
	_, err = output(s.Command(s.User, "true"))
	check(t, err)
	s.ChangeHostKey(t)
	if _, err := output(s.Command(s.User, "true")); err == nil || !strings.Contains(err.Error(), "CHANGED") {
		t.Errorf("after the host key changed, ssh gave %v", err)
	}
}

func TestTcshUser(t *testing.T) {
	t.Parallel()
	Need(t, Tcsh)
	s := NewSSHD(t)
	out, err := s.Command(s.TcshUser, ProfileTool).Output()
	if exit := new(exec.ExitError); !errors.As(err, &exit) || string(out) != Banner+"\n" {
		t.Errorf("with no login, got %q (%v), want the banner and a failure", out, err)
	}
	login, err := output(s.Command(s.TcshUser, "echo "+ProfileTool+" | tcsh -l"))
	if err != nil || !strings.Contains(login, "\n"+ProfileTool) {
		t.Errorf("in a login shell, got %q (%v), want the tool's output", login, err)
	}
}

func TestRelay(t *testing.T) {
	t.Parallel()
	r := NewRelay(t, NewSSHD(t).Addr)
	greeting := func(wait time.Duration) error {
		conn, err := net.Dial("tcp", r.Addr)
		check(t, err)
		defer conn.Close()
		check(t, conn.SetDeadline(time.Now().Add(wait)))
		_, err = conn.Read(make([]byte, 1))
		return err
	}
	r.Blackhole()
	if err := greeting(300 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("reading from a black hole gave %v, want silence", err)
	}
	r.Restore()
	check(t, greeting(time.Minute))
}
