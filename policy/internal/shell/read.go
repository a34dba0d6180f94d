// Package shell finds the commands in a script.
package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// ErrLimit is wrapped by the error for a script that is too large to judge.
var ErrLimit = errors.New("too large to judge")

// Read gives visit the facts of each command.
func Read(site *program.Site, programs *program.Table, run program.Run, visit func(string, []fact.Fact) bool) (bool, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(string(run.Script)), "")
	if err != nil {
		return false, err
	}
	more := true
	syntax.Walk(file, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok && more && len(call.Args) > 0 {
			c := &program.Call{Site: site, Dir: run.Dir}
			for _, w := range call.Args {
				c.Args = append(c.Args, program.Word(w.Lit()))
			}
			more = visit(program.Join(c.Args, " ").String(), programs.Read(c).Facts)
		}
		return more
	})
	return false, nil
}
