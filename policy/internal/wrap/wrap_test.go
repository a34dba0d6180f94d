package wrap_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestWrappers(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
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
		allow sudo -l git push
		allow timeout 5 echo git push
		allow git ls-files | xargs git add
	`)
}
