package dockerapi

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/rig"
)

// wantCode checks the kind of an error. The empty code stands for none.
func wantCode(t *testing.T, err error, want fault.Code) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && fault.From(err).Code != want {
		t.Fatalf("got error %v, want code %q", err, want)
	}
}

func TestListenReplacesOnlyAStaleSocket(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	dir := rig.Dir(t)
	socket, file, link := filepath.Join(dir, "run/a.sock"), filepath.Join(dir, "file"), filepath.Join(dir, "link")
	first, err := Listen(socket)
	wantCode(t, err, "")
	wantCode(t, os.WriteFile(file, nil, 0o600), "")
	wantCode(t, os.Symlink(socket, link), "")
	for path, want := range map[string]string{socket: "is listening", file: "not a socket", link: "not a socket", dir: "not a socket"} {
		if _, err := Listen(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", path, err, want)
		}
		_, err := os.Lstat(path)
		wantCode(t, err, "")
	}

	first.(*net.UnixListener).SetUnlinkOnClose(false)
	wantCode(t, first.Close(), "")
	second, err := Listen(socket)
	wantCode(t, err, "")
	defer second.Close()
	info, err := os.Stat(socket)
	wantCode(t, err, "")
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestExecsExpireUnlessRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newExecTable()
		idle, _ := table.add(exec{})
		running, _ := table.add(exec{})
		_, err := table.start(running)
		wantCode(t, err, "")
		time.Sleep(2 * execTTL)
		_, err = table.start(idle)
		wantCode(t, err, fault.NotFound)

		table.finish(running, 3)
		time.Sleep(execTTL - time.Second)
		if e, err := table.inspect(running); err != nil || *e.exitCode != 3 {
			t.Fatalf("the finished exec is %+v, %v", e, err)
		}
		time.Sleep(2 * time.Second)
		_, err = table.inspect(running)
		wantCode(t, err, fault.NotFound)
	})
}

func TestWaitingExecsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newExecTable()
		for _, makeRoom := range []func(id string){
			func(id string) { _, _ = table.start(id) },
			func(string) { time.Sleep(execTTL + time.Second) },
			func(string) {},
		} {
			id, err := table.add(exec{size: maxPendingBytes})
			wantCode(t, err, "")
			_, err = table.add(exec{})
			wantCode(t, err, fault.TooMany)
			makeRoom(id)
		}
	})
}
