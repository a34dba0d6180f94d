package shell

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// builtin applies a builtin's effect on the shell's state. The caller has already reported the command.
func (r *reader) builtin(args []word) {
	name, args := args[0], args[1:]
	switch name {
	case "cd", "pushd":
		r.changeDir(args)
	case "popd":
		r.state.dir = unknown
	case "eval":
		r.script(program.Join(withoutDashes(args), " "))
	case "source", ".":
		r.source(withoutDashes(args))
	case "trap":
		r.trap(withoutDashes(args))
	case "command", "builtin":
		if p := (program.Flags{StopAtOperand: true}).Parse(args); !p.Has("-v -V") {
			r.command(p.Operands)
		}
	case "export", "declare", "typeset", "local", "readonly":
		r.declareWords(name, args)
	case "set":
		r.setParams(args)
	case "shift":
		r.shift(args)
	case "break", "continue", "return":
		r.jumps = append(r.jumps, r.keep())
	case "read":
		r.read(args)
	case "mapfile", "readarray":
		r.mapfile(args)
	case "getopts":
		r.markUnknown(append([]word{"OPTARG", "OPTIND"}, args...))
	case "unset":
		r.unset(args)
	case "let":
		for _, arg := range args {
			r.expandSubscripts(arg)
		}
	case "test", "[":
		if i := slices.Index(args, "-v"); i >= 0 && i+1 < len(args) {
			r.expandSubscripts(args[i+1])
		}
	case "alias":
		for _, arg := range args {
			if name, text, ok := arg.Cut("="); ok {
				r.alias(name, text)
			}
		}
	case "hash":
		p := program.Flags{Value: "-p"}.Parse(args)
		if target, ok := p.Last("-p"); ok {
			for _, name := range p.Operands {
				r.alias(name, target.Value.Quoted())
			}
		}
	case "compgen":
		p := program.Flags{Value: "-C -W"}.Parse(args)
		if o, ok := p.Last("-C"); ok {
			r.subshell(nil, func() { r.script(o.Value) })
		}
		if o, ok := p.Last("-W"); ok {
			r.expandText(o.Value)
		}
	case "and", "or", "not", "begin", "noglob", "nocorrect":
		if r.frame.shell == "fish" || r.frame.shell == "zsh" {
			r.dispatch(args)
		}
	case "printf":
		r.printfToVariable(args)
	}
}

// printfToVariable handles printf -v, which assigns its output to a variable.
func (r *reader) printfToVariable(args []word) {
	p := program.Flags{Value: "-v", StopAtOperand: true}.Parse(args)
	target, ok := p.Last("-v")
	if !ok {
		return
	}
	r.markUnknown([]word{target.Value})
	call := r.newCall(append([]word{"printf", "--"}, p.Operands...))
	call.WantOutput = true
	if text := r.programs.Read(call).Output; r.charge(len(text)) && r.hold(len(text)) {
		r.set(string(target.Value), program.OneWord(text))
	}
}

func (r *reader) unset(args []word) {
	r.markUnknown(args)
	if slices.Contains(args, "-f") {
		return
	}
	for _, arg := range args {
		if name := string(arg); syntax.ValidName(name) {
			r.restore(name, state{})
			r.setArray(name, nil)
		}
	}
}

func withoutDashes(args []word) []word {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

// changeDir handles cd and pushd, and assumes that they succeed.
func (r *reader) changeDir(args []word) {
	target := r.scalar("HOME")
	if p := (program.Flags{StopAtOperand: true}).Parse(args); len(p.Operands) > 0 {
		target = program.OneWord(p.Operands[0])
	}
	if target == "-" {
		target = r.scalar("OLDPWD")
	}
	r.set("OLDPWD", r.state.dir)
	r.state.dir = program.Resolve(r.state.dir, target)
	r.charge(len(r.state.dir))
	r.hold(len(r.state.dir))
}

func (r *reader) source(args []word) {
	if len(args) == 0 {
		return
	}
	if text := r.newCall(args).Open(args[0]); text != unknown {
		params := r.state.params
		r.frame.stdin = unknown
		if len(args) > 1 {
			r.state.params = args[1:]
			defer func() { r.state.params = params }()
		}
		r.script(text)
	}
}

func (r *reader) declareWords(builtin word, args []word) {
	p := program.Flags{StopAtOperand: true}.Parse(args)
	if p.Has("-f -F -p") {
		return
	}
	for _, arg := range p.Operands {
		target, value, assigned := arg.Cut("=")
		name := string(target)
		if !syntax.ValidName(name) {
			r.markUnknown([]word{target})
			continue
		}
		if builtin != "export" && builtin != "readonly" && !p.Has("-g") {
			r.locals = append(r.locals, name)
		}
		if builtin != "export" && p.Has("-n -i -l -u") { // these flags transform the assigned value
			r.volatile[name] = true
			r.expandSubscripts(value)
			if p.Has("-n") {
				r.volatile[string(value)] = true
			}
		}
		if p.Has("-a -A") && value.HasPrefix("(") {
			r.script(arg)
			continue
		}
		if assigned {
			r.set(name, program.OneWord(value))
		}
		if builtin == "export" || p.Has("-x") {
			r.export(name, r.scalar(name))
		}
	}
}

func (r *reader) setParams(args []word) {
	for i := 0; i < len(args); i++ {
		if arg := args[i]; arg == "-o" && i+1 < len(args) && args[i+1] == "allexport" || arg.HasPrefix("-") && arg.Has("a") {
			r.setArray(allExport, nil)
		} else if arg == "+a" {
			r.restore(allExport, state{})
		}
		switch arg := args[i]; {
		case arg == "--":
			r.state.params = args[i+1:]
			return
		case !arg.HasPrefix("-") && !arg.HasPrefix("+"):
			r.state.params = args[i:]
			return
		case arg.Has("o"):
			i++
		}
	}
}

func (r *reader) shift(args []word) {
	n, err := 1, error(nil)
	if len(args) > 0 {
		n, err = strconv.Atoi(string(args[0]))
	}
	params := r.state.params
	if err != nil || n < 0 || slices.Contains(params[:min(n, len(params))], unknownArgs) {
		r.state.params = []word{unknownArgs}
	} else if n <= len(params) {
		r.state.params = params[n:]
	}
}

// markUnknown makes the value of every variable that args may name unknown.
func (r *reader) markUnknown(args []word) {
	for _, arg := range args {
		name, index, _ := arg.Cut("[")
		r.expandText(index)
		if _, exported := r.state.env[string(name)]; exported {
			r.export(string(name), unknown)
		} else if syntax.ValidName(string(name)) {
			r.setArray(string(name), []word{unknownArgs})
		}
		if _, ok := r.functionsByName[string(name)]; ok {
			r.setArray(functionKey(string(name)), []word{unknownArgs})
		}
	}
}
