package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// This file follows code that a shell keeps as text and runs later.

// unlessInProgress calls f unless a call with the same key is in progress, which stops recursion.
func (r *reader) unlessInProgress(key word, f func()) {
	if !slices.Contains(r.inProgress, key) && r.enter() {
		r.inProgress = append(r.inProgress, key)
		f()
		r.inProgress = r.inProgress[:len(r.inProgress)-1]
		r.leave()
	}
}

// expandText expands text as if it stood in double quotes.
func (r *reader) expandText(text word) word {
	if !strings.ContainsAny(string(text), "$`") || !r.charge(commandWork+len(text)) {
		return text
	}
	defer r.releaseTrees(r.trees, len(r.functions))
	b, parser := fieldBuilder{r: r, joined: true}, syntax.NewParser()
	if w, err := parser.Document(r.meter(string(text), parser)); err == nil && w != nil {
		r.unlessInProgress(text, func() { b.quoted(w.Parts, "$`\\") })
	}
	return b.text()
}

// expandSubscripts finds the commands in text that is used as arithmetic or as a
// variable's name. Bash expands array subscripts there, so a[$(cmd)] runs cmd.
func (r *reader) expandSubscripts(text word) {
	if _, index, found := text.Cut("["); found {
		r.expandText(index)
	} else if values, ok := r.state.vars[string(text)]; ok || r.state.env[string(text)] != "" {
		if value := r.scalar(string(text)); r.charge(len(values) + len(value)) {
			r.unlessInProgress(text, func() { r.expandSubscripts(value) })
		}
	}
}

// runPromptVariable finds the commands in a variable that the shell runs by itself, such as PS4.
func (r *reader) runPromptVariable(name string, value word) {
	switch name {
	case "PS0", "PS1", "PS2", "PS4":
		r.expandText(value)
	case "PROMPT_COMMAND":
		r.unlessInProgress(value, func() { r.subshell(nil, func() { r.script(value) }) })
	}
}

// loadEnv finds the code that a new shell runs from its environment: prompts, functions and BASH_ENV.
func (r *reader) loadEnv() {
	env := r.state.env
	if len(env) == 0 || !r.charge(entryWork*len(r.prefixedNames)) {
		return
	}
	names := slices.AppendSeq([]string{"BASH_ENV", "ENV", "PROMPT_COMMAND", "PS0", "PS1", "PS2", "PS4"}, maps.Keys(r.prefixedNames))
	slices.Sort(names)
	for _, name := range names {
		value, set := env[name]
		if !set {
			continue
		}
		r.runPromptVariable(name, value)
		if function, ok := strings.CutPrefix(name, "BASH_FUNC_"); ok && value.HasPrefix("() {") {
			r.unlessInProgress(value, func() { r.script(word(strings.TrimRight(function, "%()")) + value) })
		}
		if name == "BASH_ENV" || name == "ENV" {
			r.unlessInProgress(word(name), func() { r.source([]word{r.expandText(value)}) })
		}
	}
}

// trap checks a handler, which may run at any later point. It is therefore read three
// times: with the current variables, with all variables unknown, and when the shell exits.
func (r *reader) trap(args []word) {
	if len(args) < 2 || args[0].HasPrefix("-") {
		return
	}
	r.traps = append(r.traps, args[0])
	r.subshell(nil, func() { r.script(args[0]) })
	r.subshell(nil, func() {
		r.join(state{})
		r.script(args[0])
	})
}

// alias records a definition of name. Earlier definitions are kept and checked
// too, because shells differ on whether and when aliases apply.
func (r *reader) alias(name, text word) {
	if r.charge(entryWork*len(r.aliases[name])) && !slices.Contains(r.aliases[name], text) {
		r.aliases[name] = append(r.aliases[name], text)
	}
}

func (r *reader) callAliases(args []word) {
	for _, text := range r.aliases[args[0]] {
		rest := args[1:]
		// After an alias that ends in a blank, the next word may be one too.
		if len(rest) > 0 && strings.HasSuffix(string(text), " ") && len(r.aliases[rest[0]]) > 0 {
			text, rest = text+program.Join(r.aliases[rest[0]], ";"+string(text)), rest[1:]
		}
		line := []word{text}
		for _, arg := range rest {
			line = append(line, arg.Quoted())
		}
		r.unlessInProgress("alias "+args[0], func() {
			before := r.fork()
			r.script(program.Join(line, " "))
			r.join(before)
		})
	}
}
