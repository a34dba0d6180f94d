package shell

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// call follows a simple command.
func (r *reader) call(call *syntax.CallExpr, redirects []*syntax.Redirect) {
	defaults := r.defaults
	args := r.fields(call.Args)
	if r.defaults > defaults && !r.frame.takeDefaults {
		r.subshell(nil, func() {
			r.frame.takeDefaults = true
			r.dispatch(r.fields(call.Args))
		})
	}
	if len(args) == 0 || len(call.Assigns) == 0 {
		for _, a := range call.Assigns {
			r.assign(a)
		}
		r.redirectCommand(args, redirects)
		r.dispatch(args)
		return
	}
	r.redirectCommand(args, redirects)
	before := r.fork()
	for _, a := range call.Assigns {
		r.assign(a)
		r.export(a.Name.Value, r.scalar(a.Name.Value))
	}
	r.dispatch(args)
	for _, a := range call.Assigns {
		r.restore(a.Name.Value, before)
	}
}

// dispatch runs args as the shell would: a function, a builtin or a program.
func (r *reader) dispatch(args []word) {
	if len(args) == 0 {
		return
	}
	r.callAliases(args)
	if !r.callFunction(args) {
		r.command(args)
	}
}

// command runs args as a builtin or a program.
func (r *reader) command(args []word) {
	if len(args) == 0 || !r.enter() {
		return
	}
	defer r.leave()
	r.external(args)
	r.builtin(args)
	if program.InList("unset export declare typeset local", args[0]) && slices.Contains(args, "GH_CONFIG_DIR") {
		r.ghConfigUnset = true
	}
}

// external reports a command, and then the commands that it would run in turn.
func (r *reader) external(args []word) {
	if len(args) == 0 || !r.enter() {
		return
	}
	defer r.leave()
	// Each argument may become a path under the directory.
	if !r.hasRoom(len(args)*len(r.state.dir)) || !r.charge(entryWork*len(r.prefixedNames)) {
		return
	}
	call := r.newCall(args)
	found := r.programs.Read(call)
	r.report(program.Join(args, " ").String(), found.Facts...)
	r.print(found.Output)
	r.trackCopy(call)
	r.worktreeAdded = r.worktreeAdded || found.AddsWorktree
	r.remotesChanged = r.remotesChanged || found.ChangesRemotes
	r.rearranged = r.rearranged || found.Rearranges
	r.noteMade(found.Makes)
	if call.WantOutput && args[0] == "echo" && slices.ContainsFunc(args, func(w word) bool { return w.Has(`\`) }) {
		r.echoedEscapes++
	}

	parent := r.frame.parent
	r.frame.parent = call
	for _, run := range found.Runs {
		r.start(run)
	}
	r.frame.parent = parent
}

func (r *reader) newCall(args []word) *program.Call {
	var written func(word) (word, bool)
	if len(r.files) > 0 {
		written = r.fileContent
	}
	var made func(word) bool
	if r.madeDirs > 0 {
		made = r.wasMade
	}
	return &program.Call{
		PrefixedNames: r.prefixedNames, Made: made, Rearranged: r.rearranged, GHConfigUnset: r.ghConfigUnset,
		Written: written, WorktreeAdded: r.worktreeAdded, RemotesChanged: r.remotesChanged, Dash: r.frame.dash,
		Sandbox: r.sandbox, Args: args, Dir: r.state.dir, Env: r.state.env, Stdin: r.frame.stdin, Pipes: r.pipes,
		Parent: r.frame.parent, Remote: r.frame.remote, WantOutput: r.frame.out != nil,
	}
}

func (r *reader) assign(a *syntax.Assign) {
	name := a.Name.Value
	switch {
	case a.Array != nil:
		var values []word
		if a.Append {
			values = slices.Clone(r.lookup(name))
		}
		indexed := false
		for _, e := range a.Array.Elems {
			if e.Index != nil {
				indexed = true
				r.walkExpr(e.Index)
			}
			if e.Value != nil {
				values = append(values, r.fields([]*syntax.Word{e.Value})...)
			}
		}
		if indexed || !r.charge(entryWork*len(values)) {
			values = []word{unknownArgs}
		}
		r.setArray(name, values)
		r.runPromptVariable(name, program.Join(values, "\n"))
	case a.Index != nil:
		r.walkExpr(a.Index)
		value, values := r.value(a.Value), slices.Clone(r.lookup(name))
		r.charge(entryWork * len(values))
		switch i, ok := r.number(a.Index); {
		case !ok || a.Append || i < 0 || i > len(values) || slices.Contains(values, unknownArgs):
			values = []word{unknownArgs}
		case i == len(values):
			values = append(values, value)
		default:
			values[i] = value
		}
		r.setArray(name, values)
	default:
		value := r.value(a.Value)
		if a.Append {
			value = r.scalar(name) + value
			r.charge(len(value))
			r.hasRoom(2 * len(value))
		}
		if rest := r.lookup(name); len(rest) > 1 {
			r.charge(entryWork * len(rest))
			r.setArray(name, append([]word{value}, rest[1:]...))
		} else {
			r.set(name, value)
		}
	}
}

// declare follows export, local and their like, which the parser takes for keywords.
func (r *reader) declare(clause *syntax.DeclClause) {
	args := []word{word(clause.Variant.Value)}
	for _, a := range clause.Args {
		switch {
		case a.Name == nil:
			args = append(args, r.fields([]*syntax.Word{a.Value})...)
		case a.Naked:
			args = append(args, word(a.Name.Value))
		case a.Array != nil || a.Index != nil || a.Append:
			r.assign(a)
			args = append(args, word(a.Name.Value))
		default:
			args = append(args, word(a.Name.Value)+"="+r.value(a.Value))
		}
	}
	r.command(args)
}

// pipe returns a new /dev/fd path whose content is text.
func (r *reader) pipe(text word) word {
	name := word("/dev/fd/" + strconv.Itoa(63+len(r.pipes)))
	r.pipes[name] = text
	return name
}
