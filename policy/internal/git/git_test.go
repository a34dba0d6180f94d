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
		forbid_git_push_main echo 'push HEAD:refs/heads/main' | git remote-https origin https://example.com/a.git
		forbid_git_push_main echo HEAD:main | git send-pack --stdin ../a.git
		forbid_git_push_main git -c remote.origin.push=HEAD:main push
		forbid_git_push_main git -c remote.origin.mirror push origin
		forbid_git_push_main hub push origin main
		forbid_git_push_bare git -c push.default=upstream push origin topic
		forbid_git_push_bare git svn dcommit
		forbid_git_push_bare git receive-pack ../a.git < request
		forbid_gh_pr_merge git push -o merge_request.auto_merge origin topic
		forbid_gh_pr_merge git push origin HEAD:refs/for/main%submit
		forbid_gh_pr_merge hub pr merge 3
		forbid_unknown_word git push --"$X" origin topic
		allow git push -o merge_request.create -o merge_request.target=main origin topic
		allow git push origin HEAD:refs/for/main
		allow git push origin "HEAD:$X-fix"
		allow git push origin main -h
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
		forbid_git_merge git -c pull.ff=only pull --no-ff
		forbid_git_merge git flow feature finish a
		forbid_git_rebase_main git -c pull.rebase=true pull origin main
		forbid_git_rebase_main git rebase origin/HEAD
		forbid_git_rebase_main git replay --onto main a..b
		forbid_git_move_main git replay --advance main a..b
		forbid_git_move_main git symbolic-ref refs/heads/main refs/heads/topic
		forbid_git_move_main git worktree add -B main ../a
		forbid_git_move_main git -c remote.origin.fetch=topic:main fetch
		forbid_git_move_main git fetch --refmap=topic:main origin topic
		forbid_git_move_main git filter-branch -f --msg-filter cat -- --all
		forbid_git_move_main git subtree split -P lib -b main
		forbid_git_move_main echo 'reset refs/heads/main' | git fast-import
		forbid_unknown_word git -c help.autocorrect=1 psuh
		forbid_unknown_word git update-ref --stdin < updates
		allow git -c pull.ff=only pull
		allow git -c help.autocorrect=1 status
		allow git symbolic-ref HEAD refs/heads/main
		allow git fetch origin pull/$N/head:pr-$N
		allow git fetch origin '+refs/heads/*:refs/remotes/origin/*'
		allow git rebase -i $(git merge-base HEAD main)
		allow git checkout -B fix/$X; git checkout -- "$f"; git branch main-fix; git reset --hard HEAD~1
		allow git filter-branch --msg-filter cat main..topic
		allow git merge --ab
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
		forbid_git_push GIT_CONFIG_PARAMETERS="'alias.a'='push'" git a
		forbid_git_push git -c alias.a='!git b' -c alias.b=push a
		forbid_git_push git config alias.a push && git a
		forbid_git_push git -c credential.helper='!git push' fetch
		forbid_git_push git -c pager.log='git push' log
		forbid_git_push git difftool -yx 'git push'
		forbid_git_push git fetch --upload-pack='git push' .
		forbid_git_push git ls-remote 'ext::sh -c git% push'
		forbid_git_push git for-each-repo --config=repos push
		forbid_git_push git filter-branch --tree-filter 'git push' HEAD
		forbid_git_push EDITOR='git push' git commit
		allow git -c alias.status=push status
		allow git -c alias.l='log --format=(%h)' l
		allow git config --global alias.co checkout; git config --get alias.a push
		allow git -c core.pager='git stripspace' -c credential.helper=store log
		allow GIT_EDITOR=true git rebase --continue
		allow GIT_PAGER='git stripspace' git log
	`)
}

func TestScratchRepositories(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		allow cd "$TMPDIR/a" && git merge topic && git push ../b.git main
		allow d=$(mktemp -d); cd $d; git init; git branch -M main; git worktree add w; git merge topic
		allow cd "$(mktemp -dt case.XXXXXX)" && git merge topic
		forbid_git_merge cd "$(mktemp -d case.XXXXXX)" && git merge topic
		forbid_git_merge cd "$(mktemp -d -p .)" && git merge topic
		forbid_git_merge TMPDIR=$PWD; cd "$(mktemp -d)" && git merge topic
		forbid_git_merge d=$(mktemp -d); git worktree add $d main; cd $d; git merge topic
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
		allow git config user.name; git config --global --list; git tag --sort=-v:refname; git tag -n5 --contains HEAD
		allow git diff $(git merge-base HEAD main); git diff --stat -- "$f"; git log --since="$day" "main..$b"
		allow git symbolic-ref --short HEAD; git submodule status; git reflog -5 main; git branch -vv; git help push
		default_deny git symbolic-ref HEAD refs/heads/a
		default_deny git tag -d v1
		default_deny git config --unset user.name
		default_deny git reflog expire --all
		default_deny git hash-object -w a
		default_deny git -p -c core.pager='touch x' --version
		default_deny GIT_TRACE=/workspace/a git status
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
