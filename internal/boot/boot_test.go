package boot_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/backends/local"
	"github.com/sandgate/sandgate/internal/boot"
	"github.com/sandgate/sandgate/internal/rig"
)

// eachShell runs test with every shell and every way to upload. Busybox's shell
// may prefer its own programs to those on the PATH, so it gets only the first way.
func eachShell(t *testing.T, test func(t *testing.T, shell, prelude string)) {
	noDD, noHead := stub(t, "dd", "exit 1"), stub(t, "head", "exit 1")
	for _, shell := range []string{"dash", "bash --posix"} {
		program := strings.Fields(shell)[0]
		for reader, prelude := range map[string]string{"dd": "", "head": noDD, "cat": noDD + noHead} {
			t.Run(program+"/"+reader, func(t *testing.T) {
				rig.Need(t, rig.Program(program, program))
				test(t, shell, prelude)
			})
		}
	}
	t.Run("busybox", func(t *testing.T) {
		rig.Need(t, rig.Program("busybox", "busybox-static"))
		test(t, "busybox sh", "")
	})
}

func realDir(t *testing.T, name string) string {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(parent, name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestUpload(t *testing.T) {
	_, runner := standIn(t)
	eachShell(t, func(t *testing.T, shell, prelude string) {
		tmp := realDir(t, "it's [a] *dir")
		pidFile := filepath.Join(t.TempDir(), "pid")
		b := newLogin(shell, tmp, prelude+"umask 002; echo $$ >"+pidFile+"; echo noise >&2; echo sandgate-runner ready; printf banner")
		runners := &source{data: runner}
		var stderr strings.Builder
		got := start(t, b, runners, boot.Options{Avoid: "/", Stderr: &stderr})

		if got.base() != tmp || filepath.Base(got.Path) != "sandgate-runner" || got.Args != "[--uploaded]" || got.Mode != 0o700 || got.Umask != 0o002 {
			t.Errorf("the runner says %+v", got)
		}
		if pid, _ := os.ReadFile(pidFile); string(pid) != strconv.Itoa(got.PID)+"\n" {
			t.Errorf("the runner is process %d and the shell was %s", got.PID, pid)
		}
		if (b.opens > 1) != strings.HasSuffix(t.Name(), "/cat") {
			t.Errorf("opened %d shells", b.opens)
		}
		if runners.platform != runtime.GOOS+"/"+runtime.GOARCH {
			t.Errorf("asked for %s", runners.platform)
		}
		if stderr.String() != "goodbye" {
			t.Errorf("stderr is %q", stderr.String())
		}
		wantEmpty(t, tmp)
	})
}

func TestFailuresLeaveNothing(t *testing.T) {
	_, runner := standIn(t)
	eachShell(t, func(t *testing.T, shell, prelude string) {
		tmp := t.TempDir()
		b := newLogin(shell, tmp, prelude)

		wantFailure(t, b, &source{data: []byte("#!/bin/sh\necho out of luck >&2")}, boot.Options{}, "before it was ready", "out of luck")
		wantEmpty(t, tmp)

		wantFailure(t, newLogin(shell, tmp, prelude+"ulimit -f 64"), &source{data: runner}, boot.Options{}, "cannot upload", "MiB free")
		wantEmpty(t, tmp)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stall := func() { cancel(); time.Sleep(50 * time.Millisecond) }
		if _, err := boot.Start(ctx, b, &source{data: runner, halfway: stall}, boot.Options{}); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled upload gave %v", err)
		}
		wantEmpty(t, tmp)
	})
}

func TestAvoidsTheWorkspace(t *testing.T) {
	_, runner := standIn(t)
	workspace := realDir(t, "work [space]")
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink(workspace, link), os.Mkdir(workspace+"2", 0o755), os.Mkdir(workspace+"/tmp", 0o755)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		tmp, avoid string
		used       bool
	}{
		{workspace, workspace + "/", false},
		{workspace + "/tmp", link, false},
		{link, workspace, false},
		{workspace + "2", workspace, true},
		{workspace, "/no/such/workspace", true},
	} {
		got := start(t, newLogin("sh", c.tmp, ""), &source{data: runner}, boot.Options{Avoid: c.avoid})
		if strings.HasPrefix(got.Path, workspace) != c.used {
			t.Errorf("%+v: the runner went to %s", c, got.Path)
		}
	}
}

func TestPlatform(t *testing.T) {
	_, runner := standIn(t)
	cases := map[string]string{"echo Darwin arm64": "darwin/arm64", "echo Linux aarch64": "linux/arm64"}
	if runtime.GOOS == "linux" {
		cases["exit 127"] = "linux/" + runtime.GOARCH
	}
	for uname, want := range cases {
		runners := &source{data: runner}
		start(t, newLogin("sh", t.TempDir(), stub(t, "uname", uname)), runners, boot.Options{})
		if runners.platform != want {
			t.Errorf("%s: asked for %s, want %s", uname, runners.platform, want)
		}
	}
	tmp := t.TempDir()
	wantFailure(t, newLogin("sh", tmp, stub(t, "uname", "echo SunOS sun4v")), nil, boot.Options{}, "SunOS sun4v")
	wantEmpty(t, tmp)
}

func TestRunnerPath(t *testing.T) {
	path, _ := standIn(t)
	if got := start(t, local.New(), nil, boot.Options{RunnerPath: path}); got.Path != path || got.Args != "[]" {
		t.Errorf("the runner says %+v", got)
	}
	wantFailure(t, local.New(), nil, boot.Options{RunnerPath: "/no/such/sandgate-runner"}, "runner_path /no/such/", "stderr")
	wantFailure(t, local.New(), nil, boot.Options{RunnerPath: "/opt/runner"}, "ends in /sandgate-runner")
	wantFailure(t, local.New(), nil, boot.Options{RunnerPath: "sandgate-runner"}, "absolute")
}

func TestBrokenLogins(t *testing.T) {
	wantFailure(t, newLogin("true", "", "echo This account is not available; echo sorry >&2; read line"), nil, boot.Options{}, "not available", "sorry")
	wantFailure(t, newLogin("head -c 1100000 /dev/zero", "", "read line"), nil, boot.Options{}, "without end")

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := boot.Start(ctx, newLogin("sed d", "", ""), nil, boot.Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent shell gave %v", err)
	}
}
