package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestRestoreLeavesAloneWhatWasLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t, onSSH(t), mayWreck)
	s.sh(t, `set -e; git init -q; printf 'deps/\nbuild/\n' >.gitignore; mkdir deps src; echo 1 >deps/old; echo 1 >deps/tracked; echo 1 >src/a; echo 1 >pipe; echo 1 >build
		git add -f deps/tracked`)
	id := s.saveFiles(t)
	s.sh(t, `set -e; echo src/ >.gitignore; for f in deps/old deps/new deps/tracked src/a src/new; do echo 2 >$f; done; rm -rf .git`)
	s.putBack(t, id)
	equal(t, "the files after the ignore rules changed", s.sh(t, "grep -r . deps src | sort"), "deps/new:2\ndeps/old:2\ndeps/tracked:1\nsrc/a:1\n")

	s.sh(t, `set -e; rm pipe; mkfifo pipe; mkdir -p new/deps; echo 2 >new/deps/a; echo 2 >new/b; rm src/a`)
	s.putBack(t, id)
	equal(t, "the files beside those that nothing holds", s.sh(t, "test -p pipe && grep -r . new src | sort"), "new/deps/a:2\nsrc/a:1\n")
}

func TestRestoreBringsBackTheWorkspaceItself(t *testing.T) {
	t.Parallel()
	s := start(t, onSSH(t), mayWreck)
	s.sh(t, "mkdir d; echo work >d/a")
	want, id := s.sh(t, describeFiles), s.saveFiles(t)
	s.sh(t, `rm -rf "$PWD"`)
	s.putBack(t, id)
	sameLines(t, "the workspace", s.sh(t, describeFiles), want)
}

func TestDiffOfEachKindOfFile(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	s.sh(t, `printf 'one\ntwo\n' >text; echo gone >gone; echo same >same; echo run >script; chmod 644 script; printf '\0a' >binary; seq 300000 >large`)
	id := s.saveFiles(t)
	s.sh(t, `printf 'one\n2\n' >text; rm gone; touch same; chmod 755 script; printf '\0b' >binary; echo >>large; mkdir empty; echo new >"$(printf 'x\n+y')"`)
	var diff struct {
		Changes []struct{ Kind, Path, Patch string }
	}
	noError(t, json.Unmarshal(s.gateway.request(t, "agent", http.MethodGet, s.route("checkpoints/"+id+"/diff"), nil).ok(t).body, &diff))
	got := ""
	for _, file := range diff.Changes {
		got += file.Kind + " " + file.Path + "\n" + file.Patch
	}
	equal(t, "the diff", got, `modified binary
binary: binary file
added empty/
deleted gone
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-gone
modified large
large: too large to compare
modified script
script: mode -rw-r--r-- became -rwxr-xr-x
modified text
--- a/text
+++ b/text
@@ -1,2 +1,2 @@
 one
-two
+2
added x
+y
--- /dev/null
+++ "b/x\n+y"
@@ -0,0 +1 @@
+new
`)
}

func TestRestoreBringsBackAGitDirectoryOutside(t *testing.T) {
	t.Parallel()
	s := start(t, onSSH(t), mayWreck)
	s.sh(t, "set -e; git init -q ..; echo 1 >a; git add a; git commit -qm first; echo 2 >a")
	const describe = "git log --format=%s; git status -s ."
	id := s.saveFiles(t)
	s.sh(t, "rm -rf ../.git")
	s.putBack(t, id)
	equal(t, "the repository", s.sh(t, describe), "first\n M a\n")
}

func TestRestoreThatBreaksOffLosesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, inContainer(t, rig.Busybox, "--tmpfs", "/workspace:size=1m"))
	s.sh(t, "echo deps >.gitignore; echo old >a; seq 100000 >b; echo old >c")
	want, id := s.sh(t, describeFiles), s.saveFiles(t)
	s.sh(t, "echo new | tee a b c; mkdir deps; seq 100000 >deps/large")
	s.gateway.request(t, "operator", http.MethodPost, s.route("checkpoints/"+id+"/restore"), nil).refused(t, http.StatusConflict, "/workspace/b", "disk is full")
	equal(t, "the files half way", s.sh(t, "ls -A; cat a b c"), ".gitignore\na\nb\nc\ndeps\nold\nnew\nold\n")
	s.putBack(t, "latest")
	equal(t, "the files as they were before", s.sh(t, "cat a b c"), "new\nnew\nnew\n")
	s.sh(t, "rm -r deps")
	s.putBack(t, id)
	sameLines(t, "the workspace", s.sh(t, describeFiles), want)
}

func TestRestoreOfWhatHasBecomeUnreadable(t *testing.T) {
	t.Parallel()
	s := start(t, onSSH(t))
	s.sh(t, "mkdir d; echo old | tee a d/a")
	want, id := s.sh(t, describeFiles), s.saveFiles(t)
	s.sh(t, "echo new | tee a d/a; chmod 0 a d")
	s.putBack(t, id)
	equal(t, "the content that nothing holds", s.sh(t, "cat a d/a"), "new\nnew\n")
	s.putBack(t, id)
	sameLines(t, "the workspace", s.sh(t, describeFiles), want)
}
