// Package shell finds the commands in a script by following it without running
// it. It takes every branch, keeps what is certain about variables and the
// directory, and marks the rest as unknown. What a program does with its
// arguments is for the readers in a [program.Table].
package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

const (
	unknown = program.Unknown
	spread  = program.Spread
)

var errStopped = errors.New("stopped by the visitor")

// A Visitor is given the facts of one command or redirection, and its text. It
// may see one command several times. It returns false to end the reading.
type Visitor func(command string, facts []fact.Fact) bool

type reader struct {
	site     *program.Site
	programs *program.Table
	visit    Visitor

	parser *syntax.Parser

	state state
	frame frame

	functions []*function
	byName    map[string][]*function
	pipes     map[word]word
	files     map[word]*capture
	linked    bool // a command has reported Links
	aliases   map[word][]word
	// volatile are the variables that can change without an assignment to their name.
	volatile        map[string]bool
	traps, underWay []word
	// sinks are the >(…) that the statements being followed write to.
	sinks []sink
	// echoedEscapes counts the echo commands whose output differs under dash,
	// and defaults the ${name:-word} of which the value was not known.
	echoedEscapes, defaults int
	// jumps are the states at each break, continue and return not yet joined.
	jumps []state
	// locals are the names that the current function must restore.
	locals []string

	// work is what is left of the allowance. Below reserve, it is spared.
	work, reserve, depth int
	needsStdin           bool
	err                  error
}

// A frame is what a statement gets from those around it, and cannot change for them.
type frame struct {
	shell  string
	stdin  word
	out    *capture // nil when nothing reads the output
	parent *program.Call
	remote bool
	// passes is how often the loops around the statement repeat it.
	passes int
	// concurrent is set in a pipeline or the background, and conditional in a
	// branch, both since the current function began.
	concurrent, conditional bool
	// unread is set while nothing can have taken from stdin.
	unread bool
	// dash is set in the reading as dash, and takeDefaults in the one where a
	// variable that is not known is taken to be unset.
	dash, takeDefaults bool
}

// A capture collects what statements print.
type capture struct {
	text strings.Builder
	// inexact is set when some of the text may be left out or repeated.
	inexact bool
}

// Read visits everything that run could start. needsStdin reports whether
// [program.Pending] would be run as shell code.
func Read(site *program.Site, programs *program.Table, run program.Run, visit Visitor) (needsStdin bool, err error) {
	r := &reader{
		site: site, programs: programs, visit: visit, parser: syntax.NewParser(),
		byName: map[string][]*function{}, aliases: map[word][]word{}, volatile: map[string]bool{},
		pipes: map[word]word{}, files: map[word]*capture{},
		frame: frame{passes: 1},
		work:  min(baseWork+workPerByte*(len(run.Script)+len(run.Stdin)), maxWork),
	}
	r.reserve = r.work / 2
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
	r.state = state{env: run.Env, dir: run.Dir, name: word(run.Shell)}
	r.frame.stdin, r.frame.remote = run.Stdin, run.Remote
	if run.Shell == "" {
		r.external(run.Args)
	} else {
		if len(run.Args) > 0 {
			r.state.name, r.state.params = run.Args[0], run.Args[1:]
		}
		r.frame.shell, r.frame.dash, r.frame.unread = run.Shell, false, run.Stdin != "" && r.depth == 0
		mark := len(r.traps)
		r.startUp()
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
	if out := r.frame.out; out != nil && r.spend(len(text)) {
		out.text.WriteString(string(text))
		out.inexact = out.inexact || r.frame.conditional
	}
}

func (r *reader) report(command string, facts ...fact.Fact) {
	if r.spend(commandWork*len(facts)+len(command)) && !r.visit(command, facts) {
		r.fail(errStopped)
	}
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}
