package shell

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

type function struct {
	decl   *syntax.FuncDecl
	id     word
	frame  frame // where it was defined
	called bool
	// generalized is set once the body has been read with every variable and argument unknown.
	generalized bool
	active      int // how many of its calls are being followed
}

// functionKey returns the name of the pseudo-variable that holds a function's current
// definition. Storing it as a variable gives it the right scope in branches and subshells.
func functionKey(name string) string { return name + "()" }

func (r *reader) define(decl *syntax.FuncDecl) {
	if decl.Name == nil {
		return
	}
	name := decl.Name.Value
	r.charge(entryWork * len(r.functionsByName[name]))
	i := slices.IndexFunc(r.functionsByName[name], func(f *function) bool { return f.decl == decl })
	if i < 0 {
		i = len(r.functionsByName[name])
		f := &function{decl: decl, id: word(strconv.Itoa(i)), frame: r.frame}
		r.functions, r.functionsByName[name] = append(r.functions, f), append(r.functionsByName[name], f)
	}
	r.setArray(functionKey(name), []word{r.functionsByName[name][i].id})
}

// callFunction follows each function that args may call, and reports whether
// it is certain to call one.
func (r *reader) callFunction(args []word) bool {
	candidates := r.functionsByName[string(args[0])]
	if len(candidates) == 0 {
		return false
	}
	id := r.scalar(functionKey(string(args[0])))
	r.charge(entryWork * len(candidates))
	if i := slices.IndexFunc(candidates, func(f *function) bool { return f.id == id }); i >= 0 {
		r.invoke(candidates[i], args[1:])
		return true
	}
	for _, f := range candidates {
		before := r.fork()
		r.invoke(f, args[1:])
		r.join(before)
	}
	return false
}

func (r *reader) invoke(f *function, params []word) {
	if f.active > 0 && r.frame.concurrent && !r.frame.conditional {
		r.report(f.decl.Name.Value+"()", fact.ForkBomb{})
	}
	if f.active > 1 {
		return
	}
	// Functions that call each other multiply the work. Once the budget is low, the body is read
	// one last time with everything unknown, and later calls only have their arguments checked.
	lowBudget := f.called && r.budget < r.reserve
	if lowBudget {
		r.external(append([]word{unknownArgs}, params...))
		if f.generalized {
			r.join(state{})
			return
		}
		f.generalized = true
	}
	before, outerFrame, outerLocals, mark := r.fork(), r.frame, r.locals, len(r.jumps)
	if f.active > 0 || lowBudget {
		// One pass with everything unknown covers every depth of recursion.
		params = []word{unknownArgs}
		r.join(state{vars: map[string][]word{functionKey(f.decl.Name.Value): {f.id}}})
	}
	if r.frame.out != nil && r.frame.conditional {
		r.frame.out.inexact = true
	}
	r.state.params, r.locals = params, nil
	r.frame.concurrent, r.frame.conditional = false, false
	f.called = true
	f.active++
	r.stmt(f.decl.Body)
	f.active--
	r.joinJumps(mark)
	if r.frame.out != nil && len(r.jumps) > mark {
		r.frame.out.inexact = true
	}
	for _, name := range r.locals {
		r.restore(name, before)
	}
	r.state.params, r.frame, r.locals, r.jumps = before.params, outerFrame, outerLocals, r.jumps[:mark]
}

// uncalledFunctions checks the functions that were defined but not seen to be called.
// An unknown command, or a later script in the same session, may still call them.
func (r *reader) uncalledFunctions() {
	for i := 0; i < len(r.functions) && r.err == nil; i++ { // the list can grow
		if f := r.functions[i]; !f.called {
			r.state, r.frame = state{dir: unknown, name: unknown}, f.frame
			r.frame.out, r.frame.stdin = nil, unknown
			r.invoke(f, []word{unknownArgs})
		}
	}
}
