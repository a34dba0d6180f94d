package policy

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/forge"
	"github.com/sandgate/sandgate/policy/internal/git"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/readonly"
	"github.com/sandgate/sandgate/policy/internal/sshopt"
	"github.com/sandgate/sandgate/policy/internal/wrap"
)

// programs gathers the readers of every program that the policy understands.
func programs(extra []Wrapper) (*program.Table, error) {
	wrappers := make([]wrap.Wrapper, len(extra))
	for i, w := range extra {
		wrappers[i] = wrap.Wrapper{Command: w.Command, Value: strings.Join(w.ValueFlags, " "), Operands: w.Operands}
	}
	t := new(program.Table)
	if err := wrap.Register(t, wrappers); err != nil {
		return nil, err
	}
	git.Register(t)
	forge.Register(t)
	files.Register(t)
	sshopt.Register(t)
	readonly.Register(t)
	return t, nil
}
