package boot_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/docker"
	"github.com/sandgate/sandgate/backends/ssh"
	"github.com/sandgate/sandgate/internal/boot"
	"github.com/sandgate/sandgate/internal/rig"
)

func container(t testing.TB, engine *rig.Docker, image rig.Image, flags ...string) (id string, b backends.Backend) {
	t.Helper()
	id = engine.Run(t, image, flags...)
	b, err := docker.New(docker.Config{Host: engine.Host, Container: id, User: "1000:1000"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return id, b
}

func host(t testing.TB, server *rig.SSHD, as rig.Account) backends.Backend {
	t.Helper()
	b, err := ssh.New(ssh.Config{
		Host: as.Name + "@127.0.0.1", Port: server.Port, IdentityFile: server.IdentityFile,
		KnownHostsFile: filepath.Join(t.TempDir(), "known_hosts"), ConfigFile: os.DevNull,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestContainers(t *testing.T) {
	engine := rig.NewDocker(t)
	path, runner := standIn(t)
	runners := &source{data: runner}
	opts := boot.Options{Avoid: "/workspace"}
	wantTidy := func(t *testing.T, id string) {
		t.Helper()
		if left := engine.CLI(t, "exec", id, "find", "/tmp", "/dev/shm", "/workspace", "-name", "sandgate*"); left != "" {
			t.Errorf("left behind: %s", left)
		}
	}

	t.Run("busybox", func(t *testing.T) {
		id, b := container(t, engine, rig.Busybox)
		if got := start(t, b, runners, opts); got.base() != "/tmp" {
			t.Errorf("the runner went to %s", got.Path)
		}
		wantTidy(t, id)
	})
	t.Run("noexec tmp", func(t *testing.T) {
		id, b := container(t, engine, rig.Busybox, "--read-only", "--tmpfs=/tmp:noexec", "--tmpfs=/var/tmp:exec,mode=1777")
		if got := start(t, b, runners, opts); got.base() != "/var/tmp" {
			t.Errorf("the runner went to %s", got.Path)
		}
		wantTidy(t, id)
	})
	t.Run("nowhere but the workspace", func(t *testing.T) {
		id, b := container(t, engine, rig.Busybox, "--read-only", "--tmpfs=/tmp:noexec", "--tmpfs=/workspace:exec,mode=1777",
			"--env=HOME=/workspace", "--volume="+path+":/opt/sandgate-runner:ro")
		wantFailure(t, b, runners, opts, "writable and executable", "runner_path")
		wantTidy(t, id)
		start(t, b, nil, boot.Options{RunnerPath: "/opt/sandgate-runner"})
	})
	t.Run("full", func(t *testing.T) {
		id, b := container(t, engine, rig.Tools, "--tmpfs=/tmp:exec,size=64k")
		wantFailure(t, b, &source{data: slices.Repeat(runner, 8)}, opts, "to /tmp", "No space left")
		wantTidy(t, id)
	})
	t.Run("missing programs", func(t *testing.T) {
		id, b := container(t, engine, rig.Tools)
		remove := func(programs ...string) {
			engine.CLI(t, "exec", id, "sh", "-c", "for p in "+strings.Join(programs, " ")+"; do rm -f /bin/$p /usr/bin/$p; while f=$(command -v $p) && rm $f; do hash -r; done; done")
		}
		remove("uname", "dd", "head", "busybox")
		start(t, b, runners, opts)
		remove("chmod")
		wantFailure(t, b, runners, opts, `no "chmod"`, "runner_path")
	})
}

func TestSSH(t *testing.T) {
	rig.Need(t, rig.Root, rig.Tcsh)
	server := rig.NewSSHD(t)
	_, runner := standIn(t)
	for _, account := range []rig.Account{server.User, server.TcshUser} {
		b := host(t, server, account)
		start(t, b, &source{data: runner}, boot.Options{Avoid: account.Home})
		wantFailure(t, b, &source{data: []byte("#!/bin/sh\necho out of luck >&2")}, boot.Options{}, "out of luck")
	}
	if left, err := server.Command(server.User, "find /tmp -maxdepth 1 -name 'sandgate-*'").Output(); err != nil || len(left) > 0 {
		t.Errorf("left behind: %s (%v)", left, err)
	}
}

// BenchmarkStart sets an upload of 10 MiB beside a start from runner_path.
func BenchmarkStart(b *testing.B) {
	engine := rig.NewDocker(b)
	path, runner := standIn(b)
	runners := &source{data: append(runner, make([]byte, 10<<20-len(runner))...)}
	for _, image := range []rig.Image{rig.Busybox, rig.Tools} {
		_, backend := container(b, engine, image, "--volume="+path+":/opt/sandgate-runner:ro")
		for name, opts := range map[string]boot.Options{"upload": {}, "mounted": {RunnerPath: "/opt/sandgate-runner"}} {
			b.Run(filepath.Base(string(image))+"/"+name, func(b *testing.B) {
				for b.Loop() {
					start(b, backend, runners, opts)
				}
			})
		}
	}
}
