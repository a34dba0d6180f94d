// Package shell finds the commands that a script could run, without running it. To
// "follow" code is to interpret it abstractly: take every branch, track the
// variables and the directory where they are certain, and mark the rest as
// unknown. The readers in a [program.Table] then analyze each command's arguments.
package shell

import (
	"context"
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

const (
	unknown     = program.Unknown
	unknownArgs = program.UnknownArgs
)

var errStopped = errors.New("stopped by the visitor")

// A Visitor is given the facts of one command or redirection, and its text. It
// may see one command several times. It returns false to end the reading.
type Visitor func(command string, facts []fact.Fact) bool

type reader struct {
	ctx      context.Context
	sandbox  *program.Sandbox
	programs *program.Table
	visit    Visitor

	parser *syntax.Parser

	state state
	frame frame

	functions       []*function
	functionsByName map[string][]*function
	pipes           map[word]word
	files           map[word]*capture
	worktreeAdded   bool // a command has reported AddsWorktree
	remotesChanged  bool // a command has reported ChangesRemotes
	ghConfigUnset   bool // a builtin has named GH_CONFIG_DIR
	rearranged      bool // a command has reported Rearranges
	madeDirs        int  // how many directories noteMade has recorded
	aliases         map[word][]word
	// prefixedNames are the variables, exported at any point so far, for which [program.IsPrefixed] holds.
	prefixedNames map[string]bool
	// volatile are the variables that can change without an assignment to their name.
	volatile          map[string]bool
	traps, inProgress []word
	// sinks are the >(…) that the statements being followed write to.
	sinks []sink
	// echoedEscapes counts the echo commands whose output differs under dash.
	// defaults counts the ${name:-word} expansions whose variable was unknown.
	echoedEscapes, defaults int
	// jumps are the states at each break, continue and return, to be joined where they land.
	jumps []state
	// locals are the names that the current function must restore.
	locals []string

	// budget is the work that is left. Below reserve, function calls are read less precisely.
	budget, reserve, depth int
	// held and trees are the estimated bytes in use: by syntax trees, and by all else.
	held, trees int
	needsStdin  bool
	err         error
}

// A frame is the context that a statement inherits. Changes to it end with the statement.
type frame struct {
	shell  string
	stdin  word
	out    *capture // nil when nothing reads the output
	parent *program.Call
	remote bool
	// onlyRemovals is set within a run that has OnlyRemovals.
	onlyRemovals bool
	// command is the simple command whose redirections are being opened, if there is one.
	command []word
	// passes is how often the loops around the statement repeat it.
	passes int
	// concurrent is set inside a pipeline or a background job, and conditional
	// inside a branch. A function call resets both.
	concurrent, conditional bool
	// stdinUntouched is set while no command can have read from stdin.
	stdinUntouched bool
	// dash is set during the second reading of a script, as dash. takeDefaults is
	// set during the second reading of a command, in which ${name:-word} gives word.
	dash, takeDefaults bool
}

// A capture collects what statements print.
type capture struct {
	text strings.Builder
	// inexact is set when some of the text may be left out or repeated.
	inexact bool
}

// Read calls visit for every command that run could start. needsStdin reports
// whether [program.PendingStdin] would be run as shell code. If ctx ends first, the error is its cause.
func Read(ctx context.Context, sandbox *program.Sandbox, programs *program.Table, run program.Run, visit Visitor) (needsStdin bool, err error) {
	r := &reader{
		ctx: ctx, sandbox: sandbox, programs: programs, visit: visit, parser: syntax.NewParser(),
		functionsByName: map[string][]*function{}, aliases: map[word][]word{}, volatile: map[string]bool{},
		pipes: map[word]word{}, files: map[word]*capture{}, prefixedNames: map[string]bool{},
		frame:  frame{passes: 1},
		budget: min(baseWork+workPerByte*(len(run.Script)+len(run.Stdin)), maxWork),
	}
	r.reserve = r.budget / 2
	r.start(run)
	r.uncalledFunctions()
	if errors.Is(r.err, errStopped) {
		r.err = nil
	}
	return r.needsStdin, r.err
}

// start follows a new process.
func (r *reader) start(run program.Run) {
	outerState, outerFrame := r.fork(), r.frame
	if !sameMap(run.Env, r.state.env) && r.charge(entryWork*len(run.Env)) {
		for name := range run.Env {
			r.noteExported(name)
		}
	}
	r.state = state{env: run.Env, dir: run.Dir, name: word(run.Shell)}
	r.frame.stdin, r.frame.remote = run.Stdin, run.Remote
	if run.OnlyRemovals {
		r.frame.onlyRemovals, r.frame.out = true, nil
	}
	if run.Shell == "" {
		r.external(run.Args)
	} else {
		if len(run.Args) > 0 {
			r.state.name, r.state.params = run.Args[0], run.Args[1:]
		}
		r.frame.shell, r.frame.dash, r.frame.stdinUntouched = run.Shell, false, run.Stdin != "" && r.depth == 0
		mark := len(r.traps)
		r.loadEnv()
		r.script(run.Script)
		for _, handler := range r.traps[mark:] {
			r.script(handler)
		}
		r.traps = r.traps[:mark]
	}
	r.state, r.frame = outerState, outerFrame
}

// subshell follows f with its output going to out, and drops its changes.
func (r *reader) subshell(out *capture, f func()) {
	outerState, outerFrame, jumps := r.fork(), r.frame, len(r.jumps)
	r.frame.out = out
	f()
	r.state, r.frame, r.jumps = outerState, outerFrame, r.jumps[:jumps]
}

func (r *reader) print(text word) {
	if out := r.frame.out; out != nil && r.charge(len(text)) && r.hold(len(text)) {
		out.text.WriteString(string(text))
		out.inexact = out.inexact || r.frame.conditional
	}
}

func (r *reader) report(command string, facts ...fact.Fact) {
	if !r.charge(commandWork*len(facts) + len(command)) {
		return
	}
	if r.frame.onlyRemovals {
		facts = slices.DeleteFunc(facts, func(f fact.Fact) bool {
			_, removes := f.(fact.FileDelete)
			return !removes
		})
	}
	if !r.visit(command, facts) {
		r.fail(errStopped)
	}
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}
