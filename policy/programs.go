package policy

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/wrap"
)

// programs gathers the readers of every program that the policy understands.
func programs(extra []Wrapper) (*program.Table, error) {
	wrappers := make([]wrap.Wrapper, len(extra))
	for i, w := range extra {
		wrappers[i] = wrap.Wrapper{Command: w.Command, Value: strings.Join(w.ValueFlags, " "), Operands: w.Operands}
	}
	t := new(program.Table)
	return t, wrap.Register(t, wrappers)
}
