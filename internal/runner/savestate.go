package runner

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// saveStateCommand saves the shell's state. It preserves $?, and set -e and set -x ignore it.
const saveStateCommand = `{ __sandgate_save && :; } 2>/dev/null`

// withStateSaving extends script to write its final directory and its exports to file, each followed
// by a NUL. Line numbers do not change. It adds only builtins, so neither PATH nor the spawn check
// matters.
func withStateSaving(script, file string) string {
	return `__sandgate_save() { set -- "$?"; { command pwd && command printf '\0' && export -p && command printf '\0'; } >|` +
		quote(file) + `; return "$1"; }; trap '` + saveStateCommand + `' EXIT; ` + addSavePoints(script)
}

// A splice replaces a span of a script.
type splice struct {
	from, to uint
	text     string
}

// addSavePoints saves the state where the EXIT trap would be lost: at exec, and at another trap on EXIT.
func addSavePoints(script string) string {
	// Also save on a last line, in case a sourced file replaces the trap.
	ended := script + "\n" + saveStateCommand
	file, err := syntax.NewParser().Parse(strings.NewReader(ended), "")
	if err != nil || len(file.Stmts) == 0 || int(file.Stmts[len(file.Stmts)-1].Pos().Offset()) != len(script)+1 {
		return script
	}
	var splices []splice
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			return false
		case *syntax.Stmt:
			return !node.Background
		case *syntax.CallExpr:
			if s, ok := spliceFor(node); ok {
				splices = append(splices, s)
			}
		}
		return true
	})
	var b strings.Builder
	var done uint
	for _, s := range splices {
		b.WriteString(ended[done:s.from] + s.text)
		done = s.to
	}
	return b.String() + ended[done:]
}

func spliceFor(call *syntax.CallExpr) (splice, bool) {
	if len(call.Args) < 2 {
		return splice{}, false
	}
	switch call.Args[0].Lit() {
	case "exec":
		at := call.Pos().Offset()
		return splice{at, at, "_=$(" + saveStateCommand + ") "}, true
	case "trap":
		return spliceForTrap(call.Args[1:])
	}
	return splice{}, false
}

func spliceForTrap(args []*syntax.Word) (splice, bool) {
	if args[0].Lit() == "--" {
		args = args[1:]
	}
	if !slices.ContainsFunc(args, isExit) {
		return splice{}, false
	}
	action := args[0].Lit()
	from, to := args[0].Pos().Offset(), args[0].End().Offset()
	switch {
	case len(args) == 1:
		return splice{from, from, quote(saveStateCommand) + " "}, true
	case action == "-" && len(args) == 2:
		return splice{from, to, quote(saveStateCommand)}, true
	case strings.HasPrefix(action, "-"), isExit(args[0]), len(args) > 2 && to-from == uint(len(`''`)):
		// With a handler, the other signals would no longer be reset or ignored.
		return splice{}, false
	}
	return splice{from, from, quote(saveStateCommand + "; ")}, true
}

func isExit(word *syntax.Word) bool {
	return word.Lit() == "0" || strings.EqualFold(word.Lit(), "EXIT")
}
