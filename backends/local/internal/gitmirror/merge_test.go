package gitmirror

import (
	"bytes"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A sides is a repository with one commit and the branches main and old, and its copy.
type sides struct {
	t                       *testing.T
	top, workspace, dir, cp string
}

func newSides(t *testing.T, subdirectory, setup string) *sides {
	s := &sides{t: t, top: t.TempDir(), dir: t.TempDir()}
	s.workspace = filepath.Join(s.top, subdirectory)
	s.run("git init -q -b main; mkdir pkg; touch f pkg/a; git add .; git commit -qm first; git branch old; " + setup)
	s.sync()
	// The link stands for the sandbox's mount.
	s.run(`rm -rf "$COPY/objects"; ln -s "$PWD/.git/objects" "$COPY"`)
	return s
}

// run runs a script in which git is the user's and agent is the sandbox's.
func (s *sides) run(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", `agent() { git --git-dir="$COPY" "$@"; }; `+script)
	cmd.Dir, cmd.Env = s.top, []string{"PATH=/usr/bin:/bin", "COPY=" + s.cp, "GIT_AUTHOR_NAME=User", "GIT_COMMITTER_NAME=User", "EMAIL=user@example.com"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func (s *sides) sync() {
	s.t.Helper()
	m, err := Open(s.dir, []string{s.workspace})
	if err == nil {
		s.cp, err = m.copyDir(), m.Close()
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestBothSidesChangeHistory(t *testing.T) {
	const refs, stashes = "for-each-ref --format='%(refname:short)'", "stash list --format=%s | cut -d: -f2"
	for name, c := range map[string]struct{ setup, work, query, want string }{
		"the agent packs, the user deletes": {"git pack-refs --all; git branch mine; git tag -am v1 v1", "agent pack-refs --all; git branch -qD old", refs, "main mine v1"},
		"the user packs, the agent deletes": {"git pack-refs --all; git branch mine", "git pack-refs --all; agent update-ref -d refs/heads/old", refs, "main mine"},
		"both pack":                         {":", "agent branch mine; agent pack-refs --all; git branch late; git pack-refs --all", refs, "late main mine old"},
		"a packed commit":                   {"git pack-refs --all", "agent commit -q --allow-empty -m second; agent pack-refs --all; git branch -qD old", "log --format=%s", "second first"},
		"both stash":                        {":", "echo 1 >f; agent stash -qm agent; echo 2 >f; git stash -qm user", stashes, "user agent"},
		"both stash, the user first":        {":", "echo 1 >f; git stash -qm user; echo 2 >f; agent stash -qm agent", stashes, "agent user"},
		"a drop and a stash":                {"echo 1 >f; git stash -qm user", "git stash drop -q; echo 2 >f; agent stash -qm agent", stashes, "agent"},
		"both commit":                       {":", "agent commit -q --allow-empty -m agent; git commit -q --allow-empty -m user", "reflog --format=%s", "user agent first"},
		"the user packs, the agent commits": {":", "git pack-refs --all; agent commit -q --allow-empty -m second", "log --format=%s", "second first"},
		"the agent packs, the user commits": {":", "agent pack-refs --all; git commit -q --allow-empty -m second", "log --format=%s", "second first"},
		"the user packs last":               {":", "agent commit -q --allow-empty -m second; agent pack-refs --all; git pack-refs --all", "log --format=%s", "second first"},
		"a branch in place of a directory":  {"git branch a/b", "agent branch -m a/b a; agent branch x.new", refs, "a main old x.new"},
		"a rebase that the user aborts":     {"echo 1 >f; git commit -qam second; git rebase -q -x false old || :", "touch $COPY/rebase-merge/stopped-sha; git rebase --abort", "status -uno | head -2", "On branch main nothing to commit (use -u to show untracked files)"},

		"a merge with a stash of its own": {"git checkout -q old; echo 1 >f; git commit -qam old; git checkout -q main", "echo mine >pkg/a; agent merge -q --autostash --no-ff --no-commit old", "show MERGE_AUTOSTASH:pkg/a", "mine"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSides(t, ".", c.setup)
			s.run(c.work)
			s.sync()
			for _, side := range []string{"git", "agent"} {
				if got := s.run(side + " " + c.query); got != c.want {
					t.Errorf("%s %s gives %q, want %q", side, c.query, got, c.want)
				}
			}
		})
	}
}

func TestWarnsOfFilesOutsideTheWorkspace(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	s := newSides(t, "pkg", "echo 1 >f; git commit -qam second")
	s.run("echo 1 >pkg/a; agent commit -qam inside")
	if s.sync(); log.Len() > 0 {
		t.Errorf("a commit in the workspace logs %s", &log)
	}
	s.run("agent checkout -q old")
	if s.sync(); !strings.Contains(log.String(), "count=1 files=[f]") {
		t.Errorf("a switch of branch logs %q, want a warning that names f", &log)
	}
}
