package policy_test

import (
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy"
)

// existing is a file system in which only the listed paths exist.
type existing map[string]bool

func (e existing) Missing(path string) bool { return !e[path] }
func (existing) Peek(string) (string, bool) { return "", false }

func TestDiscards(t *testing.T) {
	set, err := policy.Compile(policy.Config{Sources: []policy.Source{{Name: "all", Text: `@id("all") permit (principal, action, resource);`}}})
	if err != nil {
		t.Fatal(err)
	}
	scope := policy.Scope{Workspace: "/src/app", TempDir: "/tmp/own", Checkpoints: true,
		Files: existing{"/src": true, "/src/app": true, "/src/app/a": true, "/tmp/own/a": true}}
	spawn := func(line string, parents ...string) bool {
		return set.Spawn(scope, policy.Process{Argv: strings.Fields(line), Cwd: "/src/app"}, func() (all []policy.Process) {
			for _, parent := range parents {
				all = append(all, policy.Process{Argv: strings.Fields(parent)})
			}
			return all
		}).Discards != ""
	}
	script := func(text string) bool { return set.Script(scope, policy.Script{Text: text}).Discards != "" }
	for want, lines := range map[bool]string{
		true: "git reset --hard,git reset --har HEAD~,git -C .. reset --hard,git clean -fdx,git checkout .,git checkout a,git checkout -- b," +
			"git checkout HEAD b,git checkout -f main,git checkout :/,git restore a,git switch -f main,git switch -C x,git stash drop," +
			"git stash clear,git branch -D x,git worktree remove -f x,git rm -rf a,git reflog expire --all,git gc --prune=now,git rebase --abort," +
			"git -c alias.x=restore x a,rm a,rm -rf a,rm -rf /src,busybox rm -r a,find . -name x -delete,shred a,truncate -s 0 a,rsync -a --delete /b/ a",
		false: "ls,git status,git reset,git reset --soft HEAD~,git clean -n,git checkout main,git checkout -b a,git checkout -b x main,git switch main," +
			"git stash,git stash pop,git branch -d x,git rm a,git gc,git clean --help,git -C /tmp/own/a reset --hard,rm -rf /tmp/own/a," +
			"find . -name x,find /tmp/own/a -delete,mv a b,rsync -a /b/ a,ssh host rm -rf /src/app",
	} {
		for line := range strings.SplitSeq(lines, ",") {
			if inScript, atSpawn := script(line), spawn(line); inScript != want || atSpawn != want {
				t.Errorf("%s: discards in a script %v, as it starts %v, want %v", line, inScript, atSpawn, want)
			}
		}
	}
	for text, want := range map[string]bool{
		"ls && sh -c 'git reset --hard'; ls": true, "ls | xargs rm": true, `rm -r "$(cat x)"`: true, "rm -r /s*": true, "git checkout '*.go'": true,
		"echo git reset --hard": false, "rm -r /tmp/own/*": false, `rm "/tmp/own/$(cat x)"`: false,
	} {
		if script(text) != want {
			t.Errorf("%s: want discards %v", text, want)
		}
	}
	for name, c := range map[string]struct{ got, want bool }{
		"a missing file":   {spawn("rm -rf b"), false},
		"a build's file":   {spawn("rm -f a", "/bin/sh ./configure"), false},
		"a build's tree":   {spawn("rm -rf a", "make clean"), true},
		"a step of stash":  {spawn("git reset --hard", "git stash"), false},
		"a user's alias":   {spawn("git reset --hard", "git nuke"), true},
		"with none wanted": {set.Script(policy.Scope{}, policy.Script{Text: "git clean -f; rm a"}).Discards != "", false},
	} {
		if c.got != c.want {
			t.Errorf("%s: want discards %v", name, c.want)
		}
	}
}
