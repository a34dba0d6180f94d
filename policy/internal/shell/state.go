package shell

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// A state is what is certain about a shell at one point. Its maps are copied on
// the first write after a fork. A variable that is in neither map is unknown,
// not unset, because the sandbox's environment may define it.
type state struct {
	env  map[string]word   // exported variables
	vars map[string][]word // the others; a scalar has one element

	ownsEnv, ownsVars bool

	dir    word
	name   word // $0
	params []word
}

const (
	defaultSeparators = " \t\n"
	// allExport is a pseudo-variable that exists while set -a may be in force.
	allExport = "-a"
)

// separators returns $IFS. An unknown value is assumed to be the default, since
// it usually comes from a script that saved and restored it.
func (r *reader) separators() string {
	if ifs := r.lookup("IFS"); len(ifs) > 0 && len(ifs[0]) < 256 && ifs[0].Known() {
		return string(ifs[0])
	}
	return defaultSeparators
}

// fork returns a copy of the current state.
func (r *reader) fork() state {
	r.state.ownsEnv, r.state.ownsVars = false, false
	return r.state
}

// reclaim spares the next write a copy of each map that was owned in before and is still
// current. No fork that was made since then may be in use.
func (r *reader) reclaim(before state) {
	s := &r.state
	s.ownsEnv = s.ownsEnv || before.ownsEnv && sameMap(before.env, s.env)
	s.ownsVars = s.ownsVars || before.ownsVars && sameMap(before.vars, s.vars)
}

// lookup returns the elements of a variable.
func (r *reader) lookup(name string) []word {
	if r.volatile[name] {
		return []word{unknownArgs}
	}
	if values, ok := r.state.vars[name]; ok {
		return values
	}
	if name == "IFS" {
		return []word{defaultSeparators}
	}
	if name == "PWD" {
		return []word{r.state.dir}
	}
	if value, ok := r.state.env[name]; ok {
		return []word{value}
	}
	switch {
	case name == "HOME":
		return []word{word(r.sandbox.Home)}
	case name == "TMPDIR" && r.sandbox.TempDir != "" && !r.frame.remote:
		return []word{word(r.sandbox.TempDir)}
	}
	return []word{unknownArgs}
}

// homeOf returns what ~user expands to. A named user's home is taken to be in
// the usual place.
func (r *reader) homeOf(user string) (word, bool) {
	switch {
	case user == "":
		return r.scalar("HOME"), true
	case user == "+":
		return r.scalar("PWD"), true
	case user == "root":
		return "/root", true
	case syntax.ValidName(strings.NewReplacer("-", "_", ".", "_").Replace(user)) && user[0] != '-':
		return word("/home/" + user), true
	}
	return "", false
}

// scalar returns $name.
func (r *reader) scalar(name string) word { return element(r.lookup(name), 0) }

func element(values []word, i int) word {
	switch {
	case slices.ContainsFunc(values[:min(i+1, len(values))], func(w word) bool { return w.Has(unknownArgs) }):
		return unknown
	case i >= len(values):
		return ""
	}
	return values[i]
}

func (r *reader) set(name string, value word) {
	r.runPromptVariable(name, value)
	_, all := r.state.vars[allExport]
	if _, exported := r.state.env[name]; exported || all || name == "PATH" || name == "TMPDIR" || name == "GH_CONFIG_DIR" {
		r.export(name, value)
	} else {
		r.setArray(name, []word{value})
	}
}

func (r *reader) setArray(name string, values []word) {
	r.ownVars()[name] = values
}

func (r *reader) export(name string, value word) {
	if name == "IFS" { // no shell takes it from the environment
		r.setArray(name, []word{value})
		return
	}
	if _, ok := r.state.vars[name]; ok {
		delete(r.ownVars(), name)
	}
	r.noteExported(name)
	r.ownEnv()[name] = value
}

func (r *reader) noteExported(name string) {
	if program.IsPrefixed(name) {
		r.prefixedNames[name] = true
	}
}

// restore gives a variable the value that it has in from.
func (r *reader) restore(name string, from state) {
	delete(r.ownVars(), name)
	delete(r.ownEnv(), name)
	if values, ok := from.vars[name]; ok {
		r.state.vars[name] = values
	}
	if value, ok := from.env[name]; ok {
		r.state.env[name] = value
	}
}

func (r *reader) ownVars() map[string][]word {
	if !r.state.ownsVars {
		r.state.vars, r.state.ownsVars = copyOf(r, r.state.vars), true
	}
	return r.state.vars
}

func (r *reader) ownEnv() map[string]word {
	if !r.state.ownsEnv {
		r.state.env, r.state.ownsEnv = copyOf(r, r.state.env), true
	}
	return r.state.env
}

func copyOf[V any](r *reader, m map[string]V) map[string]V {
	c := make(map[string]V, len(m)+1)
	if r.charge(entryWork * len(m)) {
		maps.Copy(c, m)
	}
	return c
}

// join keeps only what the current state and other agree on.
func (r *reader) join(other state) {
	s := &r.state
	if s.dir != other.dir {
		s.dir = unknown
	}
	if !slices.Equal(s.params, other.params) {
		s.params = []word{unknownArgs}
	}
	if !sameMap(s.env, other.env) {
		s.env, s.ownsEnv = joinMaps(r, s.env, other.env, unknown, func(a, b word) bool { return a == b }), true
	}
	if !sameMap(s.vars, other.vars) {
		s.vars, s.ownsVars = joinMaps(r, s.vars, other.vars, []word{unknownArgs}, slices.Equal), true
	}
}

func joinMaps[V any](r *reader, a, b map[string]V, differs V, equal func(V, V) bool) map[string]V {
	joined := make(map[string]V, len(a))
	if !r.charge(entryWork * (len(a) + len(b))) {
		return joined
	}
	for name := range b {
		joined[name] = differs
	}
	for name, value := range a {
		if other, ok := b[name]; !ok || !equal(value, other) {
			value = differs
		}
		joined[name] = value
	}
	return joined
}

func sameMap[V any](a, b map[string]V) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func (s state) equal(other state) bool {
	return s.dir == other.dir && slices.Equal(s.params, other.params) &&
		(sameMap(s.env, other.env) || maps.Equal(s.env, other.env)) &&
		(sameMap(s.vars, other.vars) || maps.EqualFunc(s.vars, other.vars, slices.Equal))
}

// joinJumps joins the states in r.jumps[mark:] into the current one. It leaves
// them in the list, because a jump may also leave an outer loop or a function.
func (r *reader) joinJumps(mark int) {
	for _, s := range r.jumps[mark:] {
		if r.charge(entryWork) {
			r.join(s)
		}
	}
}
