package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// This file follows code that a shell keeps as text and runs later.

// once calls f unless it is already under way for key.
func (r *reader) once(key word, f func()) {
	if !slices.Contains(r.underWay, key) && r.enter() {
		r.underWay = append(r.underWay, key)
		f()
		r.underWay = r.underWay[:len(r.underWay)-1]
		r.leave()
	}
}

// expandText expands text as if it stood in double quotes.
func (r *reader) expandText(text word) word {
	if !strings.ContainsAny(string(text), "$`") || !r.spend(commandWork+len(text)) {
		return text
	}
	b := builder{r: r, joined: true}
	if w, err := syntax.NewParser().Document(strings.NewReader(string(text))); err == nil && w != nil {
		r.once(text, func() { b.quoted(w.Parts, "$`\\") })
	}
	return b.text()
}

// subscripts follows text that is evaluated as arithmetic or as a variable's
// name, where bash expands what is in brackets.
func (r *reader) subscripts(text word) {
	if _, index, found := text.Cut("["); found {
		r.expandText(index)
	} else if values, ok := r.state.vars[string(text)]; ok || r.state.env[string(text)] != "" {
		if value := r.scalar(string(text)); r.spend(len(values) + len(value)) {
			r.once(text, func() { r.subscripts(value) })
		}
	}
}

// hook follows the value of a variable that the shell runs by itself.
func (r *reader) hook(name string, value word) {
	switch name {
	case "PS0", "PS1", "PS2", "PS4":
		r.expandText(value)
	case "PROMPT_COMMAND":
		r.once(value, func() { r.subshell(nil, func() { r.script(value) }) })
	}
}

// startUp follows what a new shell takes from its environment.
func (r *reader) startUp() {
	env := r.state.env
	if len(env) == 0 || !r.spend(entryWork*len(env)) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		r.hook(name, value)
		if function, ok := strings.CutPrefix(name, "BASH_FUNC_"); ok && value.HasPrefix("() {") {
			r.once(value, func() { r.script(word(strings.TrimRight(function, "%()")) + value) })
		}
		if name == "BASH_ENV" || name == "ENV" {
			r.once(word(name), func() { r.source([]word{r.expandText(value)}) })
		}
	}
}

// trap follows a handler, which may run at any later point: as things are now,
// knowing no variable, and again when the shell ends.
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

// alias records a meaning of name. Every meaning stays, since whether and when
// aliases apply differs between shells.
func (r *reader) alias(name, text word) {
	if r.spend(entryWork*len(r.aliases[name])) && !slices.Contains(r.aliases[name], text) {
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
		r.once("alias "+args[0], func() {
			before := r.fork()
			r.script(program.Join(line, " "))
			r.join(before)
		})
	}
}
