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
	`)
}
