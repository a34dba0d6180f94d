package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/valid"
	"github.com/sandgate/sandgate/internal/wire"
)

// maxStateFileSize bounds what a shell saves, which includes the sandbox's own variables.
const maxStateFileSize = 4 << 20

// isSessionVariable reports whether a variable carries over to a session's next call. The ones left
// out are specific to one shell, or could stop the next shell from running its script.
func isSessionVariable(name string) bool {
	return valid.EnvName(name) &&
		!slices.Contains([]string{markerVariable, "PWD", "SHLVL", "_", "SHELLOPTS", "BASHOPTS", "BASH_ENV"}, name)
}

// createStateFile makes the file in which a command's shell saves its state.
func (s *sandbox) createStateFile(marker string) (string, error) {
	if s.dir == "" {
		return "", fault.New(fault.Conflict, "nothing ran: a session needs a writable temp directory, and the sandbox has none; leave session out")
	}
	file := s.dir + "/" + marker + ".state"
	// Create it before the script can change the umask. Ignore a full disk: the script may free space.
	_ = os.WriteFile(file, nil, 0o600)
	return file, nil
}

// reportState returns the saved shell state. If there is none, it sends the caller a notice.
func (s *sandbox) reportState(stream *wire.Stream, file string) *wire.ShellState {
	state, err := s.readShellState(file)
	if err != nil {
		_ = stream.Send(wire.Event{Notice: "sandgate: the session does not keep this call's directory and variables: " + err.Error()})
	}
	return state
}

// readShellState parses the file that a script from withStateSaving wrote.
func (s *sandbox) readShellState(file string) (*wire.ShellState, error) {
	dir, exports, ok := readSaved(file)
	if !ok {
		return nil, errors.New("the shell ended without reporting them")
	}
	state, env := &wire.ShellState{Dir: dir}, readExports(exports)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if own, has := s.env[name]; isSessionVariable(name) && (!has || own != env[name]) && !s.holdsTunnelSecret(env[name]) {
			state.Set = append(state.Set, name+"="+env[name])
		}
	}
	for name := range s.env {
		if _, kept := env[name]; !kept && isSessionVariable(name) {
			state.Unset = append(state.Unset, name)
		}
	}
	if state.Size() > wire.MaxShellState {
		return nil, fmt.Errorf("they would be over %d KiB", wire.MaxShellState>>10)
	}
	return state, nil
}

// holdsTunnelSecret reports whether value has the tunnel's password, which changes with each runner.
func (s *sandbox) holdsTunnelSecret(value string) bool {
	return s.tunnel != nil && strings.Contains(value, s.tunnel.credentials)
}

// readSaved splits a state file into its two parts. ok is false if the file is incomplete.
func readSaved(file string) (dir, exports string, ok bool) {
	dir, rest, _ := strings.Cut(readHead(file, maxStateFileSize), "\n\x00")
	exports, complete := strings.CutSuffix(rest, "\x00")
	return dir, exports, complete && strings.HasPrefix(dir, "/")
}

// readExports reads what export -p prints in bash, dash and busybox. A shell
// parser would not do: values need not be UTF-8, and must keep every CR.
func readExports(text string) environment {
	env := environment{}
	for text != "" {
		var word string
		word, text = cutWord(text)
		name, value, assigns := strings.Cut(word, "=")
		if assigns && valid.EnvName(name) {
			env[name] = value
		} else if strings.HasPrefix(word, "-") && strings.ContainsAny(word, "aA") {
			// Programs do not inherit an array.
			for text != "" && text[0] != '\n' {
				_, text = cutWord(text)
			}
		}
	}
	return env
}

// cutWord returns the first shell word of text, unquoted. rest starts with the blank after it.
func cutWord(text string) (word, rest string) {
	var b strings.Builder
	text = strings.TrimLeft(text, " \n")
	for text != "" && text[0] != ' ' && text[0] != '\n' {
		switch {
		case text[0] == '\'':
			var quoted string
			quoted, text, _ = strings.Cut(text[1:], "'")
			b.WriteString(quoted)
		case text[0] == '"':
			text = copyQuoted(&b, text[1:], '"', plainEscape)
		case strings.HasPrefix(text, "$'"):
			text = copyQuoted(&b, text[2:], '\'', cEscape)
		default:
			c, tail := text[0], text[1:]
			if c == '\\' && tail != "" {
				c, tail = plainEscape(text)
			}
			b.WriteByte(c)
			text = tail
		}
	}
	return b.String(), text
}

// copyQuoted unescapes text into b up to the closing quote, and returns what follows it.
func copyQuoted(b *strings.Builder, text string, closing byte, escape func(string) (byte, string)) string {
	for text != "" && text[0] != closing {
		c, tail := text[0], text[1:]
		if c == '\\' && tail != "" {
			c, tail = escape(text)
		}
		b.WriteByte(c)
		text = tail
	}
	return text[min(1, len(text)):]
}

func plainEscape(text string) (c byte, rest string) { return text[1], text[2:] }

func cEscape(text string) (c byte, rest string) {
	if text[1] == 'E' {
		return '\x1b', text[2:]
	}
	if value, _, rest, err := strconv.UnquoteChar(text, '\''); err == nil {
		return byte(value), rest
	}
	return plainEscape(text)
}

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
