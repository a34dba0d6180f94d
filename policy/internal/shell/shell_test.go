package shell_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestWordsAreFollowed(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_git_push a=(git push); "${a[@]}"
		forbid_git_push c='git push'; $c
		forbid_git_push set -- x push; shift; git "$1"
		forbid_git_push g\it $'\x70ush'
		forbid_git_push git $(echo push)
		forbid_git_push : ${x:-$(git push)}
		forbid_git_push [[ -n $(git push) ]]
		forbid_git_push export x=$(git push)
		forbid_git_push never() { git push; }
		forbid_unknown_word v=status; if test -f a; then v=push; fi; git $v
		forbid_unknown_word v=status; read v; git $v
		forbid_unknown_word git pu*
		parse_error echo 'a
		allow v=status; (v=push); git $v
		allow v=status; f() { local v=push; }; f; git $v
		allow walk() { for d in "$1"/*; do walk "$d"; done; }; walk .
		allow x=1
	`)
}
