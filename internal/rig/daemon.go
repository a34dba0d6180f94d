package rig

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A daemon is a shell script that starts a server and then reads its standard
// input to the end. Only this process holds the other end, so the script goes
// on to stop the server however this process ends.
type daemon struct {
	cmd      *exec.Cmd
	lifeline io.Closer
}

// startDaemon runs argv, with its output added to the file log, until ready.
func startDaemon(log string, ready func() bool, argv ...string) (*daemon, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	d := &daemon{cmd: exec.Command(argv[0], argv[1:]...)}
	d.cmd.Env = []string{"PATH=" + systemPath + ":" + os.Getenv("PATH")}
	d.cmd.Stdout, d.cmd.Stderr = out, out
	if d.lifeline, err = d.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(3 * time.Minute); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.stop()
			text, _ := os.ReadFile(log)
			return nil, fmt.Errorf("not ready after three minutes:\n%s", text)
		}
	}
	return d, nil
}

// untilEnd keeps a script going when a signal, such as that of Ctrl-C, reaches all of the test's processes.
const untilEnd = "trap '' HUP INT TERM; "

// StartServer runs a program that has no children, with its output added to the file log, and waits
// until ready. The program is killed by stop, or when this process ends. The caller must keep stop.
func StartServer(log string, ready func() bool, argv ...string) (stop func(), err error) {
	d, err := startDaemon(log, ready, append([]string{"sh", "-c", untilEnd + `"$@" & cat >/dev/null; kill -KILL $!; wait`, "sh"}, argv...)...)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(argv[0]), err)
	}
	return d.stop, nil
}

// ProcessDir is like [Dir], but the directory goes at remove, or when this process ends. The caller must keep remove.
func ProcessDir() (dir string, remove func(), err error) {
	if dir, err = newDir(); err != nil {
		return "", nil, err
	}
	d, err := startDaemon(os.DevNull, func() bool { return true }, "sh", "-c", untilEnd+`cat >/dev/null; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`, dir)
	if err != nil {
		return "", nil, err
	}
	return dir, d.stop, nil
}

func (d *daemon) stop() {
	_ = d.lifeline.Close()
	_ = d.cmd.Wait()
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// inNamespaces is the start of an argv that makes a script the first process of
// its own PID and mount namespaces. When it ends, the kernel ends every process
// below it and drops their mounts.
func inNamespaces(more ...string) []string {
	return append([]string{"unshare", "--mount", "--pid", "--fork", "--mount-proc"}, more...)
}

// Dir returns a new directory that every user can enter and that is removed
// after the test. Unlike t.TempDir, it is outside /tmp, which sandboxes treat
// specially, and its path is short enough for a Unix socket.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := newDir()
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

func newDir() (string, error) {
	dir, err := os.MkdirTemp("/var/tmp", "sandgate-rig-")
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// output runs cmd and returns its standard output, trimmed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
