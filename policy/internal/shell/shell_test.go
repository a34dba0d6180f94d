package shell_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy"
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

func TestWhereACommandCanStand(t *testing.T) {
	policytest.Expect(t, "merge-locked", `
		forbid_git_push c='git push'; trap '$c' EXIT
		forbid_git_push trap '$c' EXIT; c='git push'
		forbid_git_push alias g=git; g push
		forbid_git_push hash -p /usr/bin/git g; g push
		forbid_git_push coproc git push
		forbid_git_push x='a[$(git push)]'; echo $((x))
		forbid_git_push [[ 'a[$(git push)]' -eq 0 ]]
		forbid_git_push unset 'a[$(git push)]'
		forbid_git_push x='$(git push)'; echo ${x@P}
		forbid_git_push PS4='$(git push)'; set -x
		forbid_git_push PROMPT_COMMAND='git push' bash -i
		forbid_git_push BASH_ENV=<(echo git push) bash -c :
		forbid_git_push env 'BASH_FUNC_ls%%=() { git push; }' bash -c ls
		forbid_git_push echo git push > a; chmod +x a; ./a
		forbid_git_push echo git push | tee a; cp a b; cat b | sh
		forbid_git_push echo git push > >(sh)
		forbid_git_push exec 3<<<'git push'; sh <&3
		forbid_git_push exec <<<'git push'; sh
		forbid_git_push read -ra a <<<'git push'; "${a[@]}"
		forbid_git_push printf 'ls\ngit push\n' | while read -r c; do $c; done
		forbid_git_push printf -v c 'git %s' push; $c
		forbid_git_push a='git push'; b=a; ${!b}
		forbid_git_push a='GIT PUSH'; ${a,,}
		forbid_git_push a='git_push'; ${a/_/ }
		forbid_git_push a='xgit push'; ${a:1}
		forbid_git_push f() { "${@:2}"; }; f x git push
		forbid_git_push a=(); a[0]=git; a[1]=push; "${a[@]}"
		forbid_git_push ${CMD:-git push}
		forbid_git_push echo ${a.b} $(git push)
		forbid_git_push ((cd a; git push) )
		forbid_unknown_word v=status; declare -n r=v; r=push; git $v
		allow alias gp='git push'
		allow echo git push > a.sh; bash -n a.sh; cat a.sh
		allow printf '#!/usr/bin/python3\nprint(1)\n' > a; ./a
		allow f=a.tar.gz; echo "${f%%.*}" "${X:-git push}"
	`)
}

func TestWhatBashAcceptsIsParsed(t *testing.T) {
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	for _, script := range []string{
		"cat > a.js <<EOF\nlet s = `a ${b.c} ${f(x)} ${d ? 1 : 2}`;\nEOF",
		"cat > a.md <<EOF\nCall `f(x)` or `<a>`, then\n```python\nif x:\n  print(1)\n```\nEOF",
		"cat > a.yml <<EOF\nrun: ${{ secrets.A }}\nEOF",
		"git commit -m \"Fix `parse(x)` and `a | `\"",
		"echo \"```\ndef f(x): pass\n```\"",
		"python3 -c \"print(f'${x:.2f} ${a + b}')\"",
		"echo $((cd a; ls) | wc -l)", "((ls; ls) | cat)", "echo $(( $a $op $b ))", "export a.b=1", "export a-b=1", "echo ${}",
		"cat <<EOF\nno end", "echo caf\xe9", "if true; then\r\n echo a\r\nfi\r\n", "cat <<EOF\r\na\r\nEOF\r\n",
		"a[x y]", "echo hi; ls &>/dev/null", "cat <<EOF\nit's one ` mark\nEOF", "cat <<EOF\nprice: $(\nEOF", "cat <<EOF\n${a\nEOF",
		"x=$(cat <<EOF\na)\nEOF\n)", "echo a\\", "function a-b { :; }", "for i in; do :; done", "echo $[1+2]", "ls !(a)", "! ! true", "time",
	} {
		if v := set.Script(policytest.Scope(), policy.Script{Text: script}); !v.Allowed {
			t.Errorf("%q: %s", script, v.Reason)
		}
	}
	for _, script := range []string{"echo a\\\r\ngit push", "cat <<EOF\n${a.b} $(git push)\nEOF", "cat <<EOF\n`git push` `\nEOF"} {
		if got := policytest.Outcome(set.Script(policytest.Scope(), policy.Script{Text: script})); got != "forbid_git_push" {
			t.Errorf("%q: got %s", script, got)
		}
	}
}
