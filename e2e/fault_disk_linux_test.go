package e2e

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// ownDisk moves a gateway's state to a small file system, and returns a way to
// fill that and a way to make room again.
func (g *gateway) ownDisk(t testing.TB) (fill, free func()) {
	t.Helper()
	rig.Need(t, rig.Root)
	g.stop(t, syscall.SIGTERM)
	dir, aside := g.state(""), rig.Dir(t)+"/state"
	noError(t, os.Rename(dir, aside))
	noError(t, os.Mkdir(dir, 0o700))
	noError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m,mode=700"))
	t.Cleanup(func() {
		g.stop(t, syscall.SIGTERM)
		noError(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	equal(t, "the copy", finish(t, exec.Command("cp", "-a", aside+"/.", dir)), outcome{})
	g.launch(t)

	ballast := g.state("ballast")
	fill = func() {
		f, err := os.OpenFile(ballast, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		noError(t, err)
		defer f.Close()
		if _, err := f.Write(make([]byte, 1<<20)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
	}
	return fill, func() { noError(t, os.Remove(ballast)) }
}

func TestFaultFullStateDisk(t *testing.T) {
	t.Parallel()
	const full = "no space left"
	s := onLocal(t)
	w := serveWays(t, s)
	g := s.gateway
	fill, free := g.ownDisk(t)
	w.sshDoor.SSH.Port = g.sshDoorPort(t)
	doors := s.callers(t, w)
	setLock := func(state string) reply {
		return g.request(t, "operator", "PUT", s.route("lock"), input{"state": state}.reader(t))
	}
	s.put(t, "file", "before")
	setLock("unlocked").ok(t)
	running := s.stream(t, input{"command": "echo started; until [ -e go ]; do sleep 0.1; done; echo done"})
	running.next(t)

	fill()
	// The record's last block has some room left.
	eventually(t, "a call is refused", func() bool { return s.bash(t, "true").status != http.StatusOK })
	// These are longer than that call, so none fits in what it left.
	long := strings.Repeat("x", 200)
	refused := func(what string, got ending) {
		t.Helper()
		equal(t, what+"'s exit code", got.code, 125)
		contains(t, what+"'s error", got.text, full)
	}
	for name, call := range doors {
		refused(name, call("touch "+long))
	}
	refused("a job", s.call(t, "sandbox_bash", input{"command": "touch " + long, "background": true}).ending())
	refused("an edit", s.edit(t, "create", long, input{"file_text": "x"}).ending())
	refused("an upload", s.file(t, "PUT", long, strings.NewReader("x")).ending())

	writeFile(t, s.path("go"), "")
	stdout, _, last := running.rest(t)
	equal(t, "the end of the call that was running", ending{last.ExitCode, stdout}, ending{0, "done\n"})

	setLock("locked").ok(t)
	fill() // Locking gave a block back.
	refused("unlocking", setLock("unlocked").ending())
	equal(t, "the lock", s.status(t).Lock.State, "locked")

	free()
	for name, call := range doors {
		equal(t, "the next call's exit code at "+name, call("true").code, 0)
	}
	equal(t, "the workspace", s.sh(t, "ls -A"), "file\ngo\n")
	g.stop(t, syscall.SIGKILL)
	g.launch(t)
	s.bash(t, pushTopic).denied(t, "forbid_git_push")
	g.cli(t, "audit", "--verify")
}
