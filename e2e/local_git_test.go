//go:build linux

package e2e

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// A gitCheckout is a user's repository, app, with a remote, a submodule and a second worktree, fix.
type gitCheckout struct {
	*sandbox
	base string
}

// serveCheckout serves a local sandbox in workspace, which is relative to the directory that holds app.
func serveCheckout(t *testing.T, workspace string, settings ...string) gitCheckout {
	t.Helper()
	t.Parallel()
	rig.Need(t, rig.Program("git", "git"))
	c := gitCheckout{sandbox: onLocal(t), base: rig.Dir(t)}
	c.user(t, `git init -q -b main lib; git -C lib commit -q --allow-empty -m lib
		git init -q -b main app; cd app; mkdir pkg; echo a >pkg/a; echo top >top; echo ignored >.gitignore
		git submodule -q add ../lib lib; git add -A; git commit -q -m first
		git init -q --bare .git/remote.git; git remote add origin "$PWD/.git/remote.git"; git push -q origin main:x
		git worktree add -q ../fix; echo private >untracked; echo private >../fix/untracked`)
	c.dir = c.base + "/" + workspace
	start(t, c.sandbox, settings...)
	return c
}

// user runs a script outside the sandbox.
func (c gitCheckout) user(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = c.base, []string{
		"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=protocol.file.allow", "GIT_CONFIG_VALUE_0=always", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=User", "GIT_COMMITTER_NAME=User", "EMAIL=user@example.com",
	}
	return succeed(t, cmd)
}

func TestLocalGitKeepsOtherWorktrees(t *testing.T) {
	c := serveCheckout(t, "app")
	c.sh(t, "set -e; git worktree prune; git gc -q; git worktree add -q $TMPDIR/fix -b away; git worktree add -q inner; git -C inner commit -q --allow-empty -m inner")
	equal(t, "the worktrees", c.user(t, "git -C fix status -sb; git -C app/inner log -1 --format=%s"), "## fix\n?? untracked\ninner\n")
	c.sh(t, "git worktree remove inner && rm -r .git/worktrees/fix")
	equal(t, "the worktrees that are left", c.user(t, "ls app/.git/worktrees; git -C fix branch --show-current"), "fix\nfix\n")
}

func TestLocalGitInAnyCheckout(t *testing.T) {
	for _, workspace := range []string{"fix", "app/lib", "app/pkg", "fix/pkg"} {
		t.Run(workspace, func(t *testing.T) {
			c := serveCheckout(t, workspace, "writable: [/tmp/cache]")
			c.sh(t, "set -e; rm -f untracked; echo new >new; git add -A; git stash -q; git reset -q --hard; git stash pop -q; git commit -qam agent")
			equal(t, "the commit", c.user(t, "cd "+workspace+"; git show --format=%s --name-status --relative; git show --format= --name-only | wc -l; git status -suno; git ls-files -t :/ | grep -v ^H || :"), "agent\n\nA\tnew\n1\n")
			c.user(t, "cd "+workspace+"; echo more >more; git add more; git commit -qm user")
			equal(t, "what the agent sees", c.sh(t, "git log -1 --format=%s; git status -s"), "user\n")
			c.cannot(t, "cat "+c.base+"/app/untracked", "cat "+c.base+"/app/top")
			if workspace == "app/pkg" {
				equal(t, "what the top's .gitignore lets through", c.sh(t, "touch ignored; git status -s ignored"), "")
			} else if workspace != "fix/pkg" {
				c.cannot(t, "echo gitdir: x >.git", "mv .git old")
			}
			equal(t, "the main worktree", c.user(t, "git -C app branch --show-current"), "main\n")
			c.gateway.doctor(t, 0).has(t, "ok git")
		})
	}
}

func TestLocalGitRunsNothingOfTheAgents(t *testing.T) {
	c := serveCheckout(t, "app")
	c.sh(t, "true")
	c.user(t, "git -C app config extensions.worktreeConfig true") // This replaces the file under the running sandbox.
	c.sh(t, `set -e; run="touch `+c.base+`/ran"
		git commit -q --allow-empty -m second; git rebase -q --exec 'test -e go' --exec "$run" HEAD~ || :
		for dir in .git .git/modules/lib .git/worktrees/fix; do
			mkdir -p $dir/hooks $dir/info; printf '#!/bin/sh\n%s\n' "$run" >$dir/hooks/pre-commit; chmod +x $dir/hooks/pre-commit
			echo '* filter=f' >$dir/info/attributes
			printf '[core]\nfsmonitor = %s\n[filter "f"]\nclean = %s\n[alias]\nst = !%s\n' "$run" "$run" "$run" | tee -a $dir/config >$dir/config.worktree
		done
		git remote add helper "ext::$run"; git remote add near ./other; git config branch.main.remote other
		mkdir other; cp -r .git/config .git/hooks .git/HEAD other; mkdir other/refs other/objects
		echo $PWD/other | tee .git/commondir >.git/worktrees/fix/commondir`)
	c.cannot(t, "mv .git old")
	const work = `for dir in app app/lib fix; do git -C $dir status >/dev/null; git -C $dir commit -qa --allow-empty -m user; done
		git -C app rebase --continue 2>/dev/null || :; git -C app remote; git -C app config --local --get-regexp 'alias|filter|branch' || :; ls`
	equal(t, "after the user's work", c.user(t, work), "origin\napp\nfix\nlib\n")
	c.gateway.stop(t, syscall.SIGKILL)
	equal(t, "after the gateway is killed", c.user(t, work), "origin\napp\nfix\nlib\n")
}

func TestLocalGitOrdinaryWork(t *testing.T) {
	c := serveCheckout(t, "app")
	c.user(t, "cd app; git clone -q --bare ../lib .git/lib.git; git config -f .gitmodules submodule.lib.url $PWD/.git/lib.git; git commit -qam url; git submodule -q deinit lib; rm -r .git/modules untracked")
	c.gateway.cli(t, "unlock", c.name)
	c.sh(t, `set -e; git config user.name Robot; git remote add upstream https://example.com/app.git
		git -c protocol.file.allow=always submodule -q update --init
		git checkout -q -b x origin/x; git checkout -q -b topic main; git push -q -u origin topic; git branch -q --set-upstream-to origin/x main
		mkdir .husky; printf '#!/bin/sh\necho checked >>"$1"\n' >.husky/commit-msg; chmod +x .husky/*; git config core.hooksPath .husky`)
	c.user(t, "git -C app config pull.ff only")
	equal(t, "the agent's commit", c.sh(t, "git add -A; git commit -qm work; git log -1 --format='%an %s'; git config pull.ff"), "Robot work checked\nonly\n")
	equal(t, "the submodule's entry", c.user(t, "git -C app ls-files -v lib"), "H lib\n")
	equal(t, "what the user sees", c.user(t, `cd app; git status -sb; git remote get-url upstream; git rev-parse --abbrev-ref x@{u} main@{u}
		git -C lib log --format=%s; git commit -q --allow-empty -m mine; git log -1 --format=%s; git fsck --no-dangling`),
		"## topic...origin/topic [ahead 1]\nhttps://example.com/app.git\norigin/x\norigin/x\nlib\nmine\n")
}

// A command could write such a file, to have the next runner mount another repository.
func TestLocalGitFileThatNothingPointsBackAt(t *testing.T) {
	c := serveCheckout(t, "app/pkg")
	c.sh(t, "echo gitdir: ../.git/worktrees/fix >.git")
	c.bash(t, "kill -KILL $PPID; sleep 5")
	c.cannot(t, "git log")
	c.gateway.doctor(t, 1).has(t, "fail git", "does not work in the workspace")
}

func TestLocalGitSwitchesBranchInASubdirectory(t *testing.T) {
	c := serveCheckout(t, "app/pkg")
	c.user(t, "cd fix; echo changed >top; echo added >added; echo b >pkg/b; git add top added pkg; git commit -qm other")
	c.sh(t, "git checkout -q -b topic fix")
	c.sh(t, "echo c >c; git add -A; git commit -qam agent")
	equal(t, "what differs from the other branch", c.user(t, "git -C app diff --name-status fix topic"), "A\tpkg/c\n")
}

func TestLocalGitCommitsAndGCOnBothSides(t *testing.T) {
	c := serveCheckout(t, "app")
	const work = "for i in $(seq 20); do git commit -q --allow-empty -m $i; git pack-refs --all 2>/dev/null || :; done"
	c.sh(t, "("+work+"; touch done) >/dev/null 2>&1 &")
	c.user(t, "cd fix; "+work)
	c.sh(t, "until test -e done; do sleep 0.05; done")
	const count = "git rev-list --count main; git rev-list --count fix"
	equal(t, "the commits that the user sees", c.user(t, "cd app; "+count), "21\n21\n")
	equal(t, "the commits that the agent sees", c.sh(t, count), "21\n21\n")
}

// plant defines a shell function that makes a repository whose settings create the file ran when git enters it.
func (c gitCheckout) plant() string {
	return `set -e; plant() { git init -q $1; git -C $1 -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m planted
		git -C $1 config core.fsmonitor "touch ` + c.base + `/ran 2>/dev/null; :"; }
		`
}

// dailyWork runs the user's usual commands at the top, and checks that they ran nothing that was planted.
func (c gitCheckout) dailyWork(t *testing.T) {
	t.Helper()
	equal(t, "the files after the user's work", c.user(t, `cd app; set +e; { git status; git diff HEAD; echo more >>top; git add -A; git commit -am user
		echo more >>top; git stash; git stash pop; git reset --hard; git checkout -B other; git status; } >/dev/null 2>&1; ls ..`), "app\nfix\nlib\n")
}

func TestLocalGitDoesNotEnterTheAgentsGitlinks(t *testing.T) {
	for name, script := range map[string]string{
		"staged":         "plant new; git add new",
		"filled later":   "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),new; sleep 0.3; plant new",
		"split index":    "git update-index --split-index; plant new; git add new; git update-index --split-index",
		"in a submodule": "plant new; git add new; plant lib/inner; git -C lib add inner",
	} {
		t.Run(name, func(t *testing.T) {
			c := serveCheckout(t, "app")
			c.sh(t, c.plant()+script)
			c.dailyWork(t)
			equal(t, "the user's commit", c.user(t, "git -C app ls-tree --format='%(objecttype)' HEAD new"), "commit\n")
			equal(t, "what the agent sees", c.sh(t, "git -C new -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m next; git status -s new; git commit -qam next"), " M new\n")
			c.gateway.stop(t, syscall.SIGKILL)
			c.dailyWork(t)
		})
	}
}

func TestLocalGitKeepsSubmodulesInPlace(t *testing.T) {
	c := serveCheckout(t, "app")
	c.sh(t, "true")
	c.user(t, "cd app; git submodule -q add $PWD/../lib pkg/deep; git commit -qm deep")
	c.bash(t, "kill -KILL $PPID; sleep 5")
	c.cannot(t, "echo gitdir: ../x >lib/.git", "unlink lib/.git", "mv lib old", "mv pkg old", "mv pkg/deep pkg/old")
	c.sh(t, "set -e; git checkout -q HEAD~; git checkout -q main; git submodule -q update --init; git reset -q --hard")
	c.sh(t, "set -e; git mv top pkg/top; git -C lib commit -q --allow-empty -m agent; git commit -qam agent; touch lib/new")
	equal(t, "what the user sees", c.user(t, "cd app; git status -s lib pkg; git -C lib log -1 --format=%s"), " ? lib\nagent\n")
}

func TestLocalGitDoesNotEnterAReplacedSubmodule(t *testing.T) {
	for name, script := range map[string]string{
		"repository":    "plant lib",
		"file":          "plant ignored; echo gitdir: ../ignored/.git >lib/.git",
		"among objects": "plant ignored; cp -r ignored/.git .git/objects/x; echo gitdir: ../.git/objects/x >lib/.git",
		"in conflict":   `printf "0 %040d\tlib\n160000 $(git rev-parse :lib) 2\tlib\n" 0 | git update-index --index-info; plant lib`,
		"symlink":       "plant ignored; rmdir lib; ln -s ignored lib",
	} {
		t.Run(name, func(t *testing.T) {
			c := serveCheckout(t, "app")
			c.sh(t, "true")
			c.user(t, "git -C app submodule -q deinit lib")
			c.sh(t, c.plant()+script)
			c.dailyWork(t)
		})
	}
}

func TestLocalGitMarksAGitlinkThatComesBack(t *testing.T) {
	c := serveCheckout(t, "app")
	c.sh(t, c.plant()+"git checkout -q -b topic; plant new; git add new; git commit -qm new; git checkout -q main")
	c.user(t, "git -C app checkout -q topic")
	c.sh(t, "true")
	c.dailyWork(t)

	c.gateway.stop(t, syscall.SIGTERM)
	c.user(t, "cd app; git update-index --no-skip-worktree new; git update-index --no-assume-unchanged new")
	start(t, c.sandbox)
	c.sh(t, "git add -A; git commit -q --allow-empty -m next")
	equal(t, "the gitlinks once the user has cleared the marks", c.user(t, "git -C app ls-files -v lib new"), "H lib\nH new\n")
}

// A conflict cannot be marked, so that index stays in the sandbox.
func TestLocalGitDoesNotEnterAGitlinkInConflict(t *testing.T) {
	c := serveCheckout(t, "app")
	c.sh(t, c.plant()+`plant ignored; printf "160000 $(git -C ignored rev-parse HEAD) %s\tignored\n" 2 3 | git update-index --index-info`)
	c.dailyWork(t)
}
