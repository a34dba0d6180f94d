package readonly_test

import (
	"testing"

	"github.com/sandgate/sandgate/policy/internal/policytest"
)

func TestReadOnly(t *testing.T) {
	policytest.Expect(t, "read-only", `
		allow sed -n 1,20p a | sort -r | uniq -c
		allow find . -name '*.go' -exec grep -l x {} +
		default_deny sed -n '1w out' a
		default_deny sort -ro out a
		default_deny sort --out=out a
		default_deny uniq a out
		default_deny rg --pre ./x a
		default_deny find . -exec rm {} +
		default_deny ./ls
		default_deny PATH=. ls
		default_deny LD_PRELOAD=./x.so ls
		default_deny eval "$(cat script)"
		default_deny command $X
		allow sed -E -e '/^w/,+2{s/[/]w/e/gI;p}' -e '$!d' a
		allow awk -F: '$3 > 5 && /a|b/ || NR >= 2 { print $1 " > " $2 }' a
		allow date -u +%F; xxd -l 16 a; tree -L 2; file a; tar -tzf a.tgz; gzip -dc a.gz
		allow PAGER=cat gh pr view 3 --json title; gh run list -w ci; gh api repos/a/b
		allow cd '/workspace' && export A='it'\''s' && base64 < '/workspace/a'
		allow cd /workspace && export A='it'"'"'s' && test -d / || exit 77; env QUOTING_STYLE=literal ls -1ap /
		allow cd /workspace && { test -e a/b || { p=a/b; while p=$(dirname -- "$p"); ! test -d "$p"; do :; done; test -x "$p" || exit 79; exit 77; }; test -r a/b || exit 79; test -d a/b && exit 78; base64 < a/b; }
		default_deny sed 's/a/b/w out' a
		default_deny sed -n 'p;e id' a
		default_deny sed -ni p a
		default_deny sed -f script a
		default_deny awk '{ print $1 > "out" }' a
		default_deny awk '{ print | "sh" }' a
		default_deny awk 'BEGIN { system("id") }'
		default_deny awk '{ x = a / 2; print > "o"; y = b / 2 }' a
		default_deny date -s now
		default_deny date 01010000
		default_deny xxd -r a b
		default_deny tar -tf a --to-command=id
		default_deny tar -xf a
		default_deny gzip a
		default_deny tee out
		default_deny xxd -ps a b
		default_deny awk '{ print $1 / 2 ";" > "o" }' a
		default_deny gh api repos/a/b/issues -f title=x
		default_deny gh pr close 3
	`)
}
