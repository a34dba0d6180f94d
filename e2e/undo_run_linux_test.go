package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestUndoWorksAfterTheRunHasEnded(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	file := writeFile(t, filepath.Join(l.home, "sandgate.yaml"),
		"state_dir: state\nlisten: {http: '127.0.0.1:0'}\nsandboxes: [{name: box, working_dir: filed, local: {}}]\n")
	for dir, flags := range map[string][]string{"app": nil, "filed": {"--config", file}} {
		onHost := func(script string) string {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = filepath.Join(l.home, dir)
			return succeed(t, cmd)
		}
		l.install(t, dir+"/src/a", "one\n")
		onHost("git init -q; git config user.name a; git config user.email a@example.com; git add .; git commit -qm first; echo unsaved > src/a")
		const look = "git status -s; git log --format=%s; git branch; cat src/a"
		want := onHost(look)
		l.output(t, dir, append(append([]string{"run"}, flags...), "--", "sh", "-c", "echo lost > src/a; git commit -qam second; git branch extra")...)
		wrecked := onHost(look)

		contains(t, "the diff", l.output(t, dir+"/src", "checkpoint", "diff"), "-unsaved", "+lost")
		contains(t, "the undo", l.output(t, dir+"/src", append([]string{"undo"}, flags...)...), "modified  src/a")
		equal(t, "the checkout", onHost(look), want)
		l.output(t, dir, "undo")
		equal(t, "the checkout after a second undo", onHost(look), wrecked)
	}
	contains(t, "an undo of another name", finish(t, l.sandgate(t, "app", "undo", "typo")).stderr, `no sandbox named "typo"`)
	contains(t, "an undo elsewhere", finish(t, l.sandgate(t, "other", "undo", "local")).stderr, "no gateway is running")
}

func TestUndoReachesTheSandboxOfAnEndedRun(t *testing.T) {
	t.Parallel()
	for name, site := range map[string]func(testing.TB) runSite{"docker": dockerSite, "ssh": sshSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := site(t)
			succeed(t, s.run(t, "sh", "-c", "echo unsaved > notes"))
			succeed(t, s.run(t, "sh", "-c", "echo lost > notes"))
			contains(t, "the undo", succeed(t, s.command(t, "undo")), "modified  notes")
			equal(t, "the file", finish(t, s.run(t, "cat", "notes")).stdout, "unsaved\n")
		})
	}
}

func TestOneUndoTakesBackACommandLine(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	succeed(t, s.run(t, "sh", "-c", "git init -q; echo saved >a; git add a; echo unsaved | tee a b"))
	succeed(t, s.run(t, "sh", "-c", "git checkout -q .; git clean -qfdx"))
	succeed(t, s.command(t, "undo"))
	equal(t, "the files", succeed(t, s.run(t, "cat", "a", "b")), "unsaved\nunsaved\n")
}

func TestCheckpointsMaxSizeFlag(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	s.flags = []string{"--checkpoints-max-size", "1m"}
	out := finish(t, s.run(t, "sh", "-c", "head -c 2000000 /dev/urandom >data; rm data"))
	contains(t, "the refusal", out.stderr, "1MiB", "--checkpoints-max-size")
	contains(t, "a checkpoint after the run", finish(t, s.command(t, "checkpoint", "create")).stderr, "1MiB")
	s.flags = []string{"--checkpoints-max-size", "lots"}
	contains(t, "a bad size", finish(t, s.run(t, "true")).stderr, "--checkpoints-max-size", "lots")
}
