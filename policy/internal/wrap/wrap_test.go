package wrap_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestWrappers(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_git_push echo git push | sh -sc true
		forbid_git_push nohup setsid stdbuf -oL git push
		forbid_git_push flock lock -c 'git push'
		forbid_git_push su ci -c 'git push'
		forbid_git_push docker exec -u ci box git push
		forbid_git_push echo push | xargs git
		forbid_git_push printf 'git %s\n' push | bash -s
		forbid_git_push bash -o pipefail -c 'git "$1"' sh push
		forbid_git_push bash <(echo git push)
		forbid_git_push $SUDO git push
		forbid_destructive_remove env -C / rm -rf etc
		forbid_git_push su - ci -c 'git push'
		forbid_git_push runuser -u ci -- git push
		forbid_git_push echo git push | sudo -i
		forbid_git_push script -qc 'git push' /dev/null
		forbid_git_push nsenter -t 1 -m git push
		forbid_git_push kubectl -n a exec pod -c b -- git push
		forbid_git_push docker compose -f a.yml exec -T web git push
		forbid_git_push docker run --rm -v a:/b --entrypoint git image push
		forbid_git_push conda run -n a git push
		forbid_git_push mise exec node@20 -- git push
		forbid_git_push npm exec -c 'git push'
		forbid_git_push tmux new -d -s a 'git push'
		forbid_git_push tmux send-keys -t a 'git push' Enter
		forbid_git_push screen -dmS a git push
		forbid_git_push parallel git ::: status push
		forbid_git_push echo git push | parallel
		forbid_git_push printf 'push\0' | xargs -0 git
		forbid_git_push echo "'git push'" | xargs sh -c
		forbid_git_push echo hsup tig | rev | sh
		forbid_git_push echo tvg chfu | tr a-z n-za-m | sh
		forbid_git_push echo 6769742070757368 | xxd -r -p | sh
		forbid_git_push echo git push | base64 | base64 -d | sh
		forbid_git_push fish -c 'if true; and git push; end'
		forbid_git_push zsh -c 'for a (b) { git push }'
		forbid_git_push busybox ash -c 'git push'
		forbid_git_push $SHELL -c 'git push'
		forbid_git_push echo git push | at now
		allow docker run --rm image echo git push
		allow tmux send-keys 'print("git push")' Enter
		allow find . -name '*.go' -print0 | xargs -0 grep -l 'git push'
		forbid_destructive_remove fd -H . ~ -X env rm -rf
		allow fd -e pyc . ~ -x rm
		allow sudo -l git push
		allow timeout 5 echo git push
		allow git ls-files | xargs git add
	`)
}
