package e2e

import (
	"fmt"
	"testing"
)

// The user's git does not use the git directory that a local sandbox sees.
func TestRestoreReachesTheUsersGit(t *testing.T) {
	for _, workspace := range []string{"app", "fix", "app/pkg"} {
		t.Run(workspace, func(t *testing.T) {
			c := serveCheckout(t, workspace, mayWreck)
			describe := "cd " + workspace + "\n" + describeGit
			c.user(t, "cd "+workspace+"; echo 1 >stashed; git add stashed; git stash -q; git branch old; echo 1 >staged; git add staged; echo 2 >staged")
			want, id := c.user(t, describe), c.saveFiles(t)
			for _, wreck := range []string{
				"git reset -q --hard; git clean -qfdx; git stash clear; git branch -D old",
				"git checkout -q -b new; git add -A; git commit -qm new; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
				"rm -rf ./* ./.[!.]*",
			} {
				c.bash(t, wreck)
				if c.user(t, "("+describe+") 2>&1 || :") == want {
					t.Fatalf("%s changed nothing", wreck)
				}
				c.putBack(t, id)
				sameLines(t, fmt.Sprintf("after %s, the user's repository", wreck), c.user(t, describe), want)
			}
		})
	}
}

func TestRestoreSparesOtherWorktrees(t *testing.T) {
	for workspace, other := range map[string]string{"app": "fix", "fix": "app"} {
		t.Run(workspace, func(t *testing.T) {
			c := serveCheckout(t, workspace)
			id := c.saveFiles(t)
			for _, then := range []string{"git worktree add -q ../later", "git pack-refs --all"} {
				c.user(t, "cd "+other+"; echo more >>top; git commit -qam user; echo staged >>top; git add top; "+then)
				describe := "for d in later " + other + "; do git -C $d status --porcelain=v2 --branch; git -C $d reflog; git -C $d diff --cached; done"
				want := c.user(t, describe)
				c.sh(t, "git add -A; git commit -qm agent")
				c.putBack(t, id)
				sameLines(t, "the other worktrees", c.user(t, describe), want)
				equal(t, "the workspace", c.user(t, "cd "+workspace+"; git log --format=%s; git status -s"), "first\n?? untracked\n")
			}
		})
	}
}

func TestRestoreEmptiesTheIndexOfANewRepository(t *testing.T) {
	t.Parallel()
	c := gitCheckout{sandbox: onLocal(t)}
	c.base = c.dir
	c.user(t, "git init -q; echo work >a")
	id := start(t, c.sandbox).saveFiles(t)
	c.sh(t, "git add a; git commit -qm agent")
	c.putBack(t, id)
	equal(t, "the user's status", c.user(t, "git status -s"), "?? a\n")
}

func TestRestoreSparesWhatWasAddedInAnotherWorktree(t *testing.T) {
	for workspace, other := range map[string]string{"app": "fix", "fix": "app"} {
		t.Run(workspace, func(t *testing.T) {
			c := serveCheckout(t, workspace)
			c.user(t, "cd "+other+"; git branch old")
			id := c.saveFiles(t)
			c.user(t, "cd "+other+"; git branch packed; git pack-refs --all; git branch topic/loose; echo more >>top; git stash -q")
			describe := "cd " + other + "; git for-each-ref; git stash list"
			want := c.user(t, describe)
			c.sh(t, "git branch -D old; git checkout -q -b agent")
			c.putBack(t, id)
			sameLines(t, "the branches and stashes", c.user(t, describe), want)
		})
	}
}
