package git_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestPushDestinations(t *testing.T) {
	policytest.Expect(t, "merge-unlocked", `
		forbid_git_push_main git push origin HEAD:heads/main
		forbid_git_push_main git push origin :
		forbid_git_push_main git push origin 'refs/*:refs/*'
		forbid_git_push_main git push origin 'refs/heads/m*'
		forbid_git_push_main git push --mirr origin
		forbid_git_push_main git push origin --delete main
		forbid_git_push_main git push origin -- main
		forbid_git_push_main git push origin refs/tags/v1 main
		forbid_git_push_main /usr/lib/git-core/git-push origin main
		forbid_git_push_bare git push -o topic origin
		forbid_git_push_bare git push origin +@
		forbid_git_push_tag git push --tags origin
		forbid_git_push_tag git push origin tag v1
		forbid_git_push_tag git push --follow-tags origin topic
		forbid_git_push_delete git push -d origin old
		forbid_unknown_word git push origin "fix/$X"
		forbid_unknown_word git push origin "HEAD:ma$X"
		forbid_unknown_word git push $ARGS topic
		allow git push origin "HEAD:fix/$X"
		allow git push "$REMOTE" topic
		allow git push origin 'refs/heads/fix/*'
		allow git push main topic
		allow git push --help
	`)
}

func TestMergesAndMoves(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_git_merge git merge -m --abort topic
		forbid_git_merge git pull --ff-only --no-ff
		forbid_git_merge git pull --ff-only . topic
		forbid_git_merge git pull --rebase=false origin topic
		forbid_git_merge git subtree pull -P lib origin main
		forbid_git_rebase_main git rebase refs/remotes/fork/main
		forbid_git_rebase_main git rebase origin/main~2
		forbid_git_rebase_main git rebase --ont=main HEAD~2
		forbid_git_rebase_main git pull -r origin master
		forbid_git_move_main git rebase topic main
		forbid_git_move_main git checkout -B main
		forbid_git_move_main git switch --force-create main
		forbid_git_move_main git branch -M topic main
		forbid_git_move_main git branch -D main
		forbid_git_move_main git fetch origin +main:main
		forbid_git_move_main echo update refs/heads/main HEAD | git update-ref --stdin
		forbid_unknown_word git rebase "$BASE"
		allow git rebase feature/main
		allow git rebase -i "HEAD~$N"
		allow git pull --rebase origin topic
		allow git pull --ff-only origin main
		allow git fetch origin main:main
		allow git branch -f topic main
		allow git checkout -B topic main
		allow git --version
	`)
}

func TestCommandsThatGitRuns(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_git_push git -c alias.a='!git push' a
		forbid_git_push git -c alias.a=b -c alias.b=push a
		forbid_git_push git -c alias.status=log -c alias.push=status push
		forbid_git_push GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.a GIT_CONFIG_VALUE_0=push git a
		forbid_git_push A=push git --config-env alias.a=A a
		forbid_git_push git rebase -x 'git push' HEAD~2
		forbid_git_push git bisect run git push
		forbid_git_push git submodule --quiet foreach --recursive 'git push'
		allow git -c alias.a=a a
		allow GIT_EDITOR=true git rebase --continue
		allow GIT_PAGER='git stripspace' git log
	`)
}

func TestScratchRepositories(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		allow cd "$TMPDIR/a" && git merge topic && git push ../b.git main
		forbid_git_push cd "$TMPDIR/a" && git push origin main
		forbid_git_push cd "$TMPDIR/a" && git push /workspace main
		forbid_git_merge cd "$TMPDIR" && git -C /workspace merge topic
		forbid_git_merge cd "$TMPDIR" && GIT_DIR=/workspace/.git git merge topic
		forbid_git_merge cd /tmp/other && git merge topic
	`)
}

func TestReadOnly(t *testing.T) {
	policytest.Expect(t, "read-only", `
		allow git branch --list 'fix/*'
		allow git stash list
		allow git remote -v
		allow git config --get user.name
		allow git -c color.ui=never log
		default_deny git stash
		default_deny git remote add a b
		default_deny git config user.name x
		default_deny git tag v1
		default_deny git branch --unset-upstream
		default_deny git fetch origin a:b
		default_deny git fetch --upload-p=x .
		default_deny git grep -Ovi x
		default_deny git log $FLAGS
	`)
}
