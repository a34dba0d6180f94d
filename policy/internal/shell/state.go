package shell

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A state is what is certain about a shell at one point. Its maps are copied
// on the first write after a fork. A name that is in neither is not known,
// since the sandbox's own environment may hold it.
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
	// allExport is among the variables while set -a may be in force.
	allExport = "-a"
)

// separators returns $IFS. Where that is not known, it was most often saved and put back.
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

// lookup returns the elements of a variable.
func (r *reader) lookup(name string) []word {
	if r.volatile[name] {
		return []word{spread}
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
		return []word{word(r.site.Home)}
	case name == "TMPDIR" && r.site.TempDir != "" && !r.frame.remote:
		return []word{word(r.site.TempDir)}
	}
	return []word{spread}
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
	case slices.ContainsFunc(values[:min(i+1, len(values))], func(w word) bool { return w.Has(spread) }):
		return unknown
	case i >= len(values):
		return ""
	}
	return values[i]
}

func (r *reader) set(name string, value word) {
	r.hook(name, value)
	_, all := r.state.vars[allExport]
	if _, exported := r.state.env[name]; exported || all || name == "PATH" || name == "TMPDIR" {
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
	r.ownEnv()[name] = value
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
	if r.spend(entryWork * len(m)) {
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
		s.params = []word{spread}
	}
	if !sameMap(s.env, other.env) {
		s.env, s.ownsEnv = joinMaps(r, s.env, other.env, unknown, func(a, b word) bool { return a == b }), true
	}
	if !sameMap(s.vars, other.vars) {
		s.vars, s.ownsVars = joinMaps(r, s.vars, other.vars, []word{spread}, slices.Equal), true
	}
}

func joinMaps[V any](r *reader, a, b map[string]V, differs V, equal func(V, V) bool) map[string]V {
	joined := make(map[string]V, len(a))
	if !r.spend(entryWork * (len(a) + len(b))) {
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

// joinJumps takes in the states that left early since there were mark of them.
// They stay listed, as a jump may leave several loops or a function.
func (r *reader) joinJumps(mark int) {
	for _, s := range r.jumps[mark:] {
		if r.spend(entryWork) {
			r.join(s)
		}
	}
}
