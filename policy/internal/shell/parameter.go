package shell

import (
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

// parameter expands $name and ${…}. A form that it does not work out is unknown.
func (r *reader) parameter(p *syntax.ParamExp) []word {
	values := r.plainParameter(p)
	if p.Slice != nil {
		for _, bound := range []syntax.ArithmExpr{p.Slice.Offset, p.Slice.Length} {
			if bound != nil {
				r.effects(bound)
			}
		}
	}
	if p.Repl != nil {
		r.value(p.Repl.Orig)
		r.value(p.Repl.With)
	}
	switch {
	case p.Exp != nil:
		if result, ok := r.withOperator(p, values); ok && !p.Excl {
			return result
		}
	case !p.Excl && !p.Length && p.Slice == nil && p.Repl == nil:
		return values
	}
	if selector(p) == "@" && !p.Length {
		return []word{spread}
	}
	return []word{unknown}
}

// selector returns what picks among a parameter's elements: "@", "*", an index
// or, for $@ and the like, its name.
func selector(p *syntax.ParamExp) string {
	if w, ok := p.Index.(*syntax.Word); ok {
		return w.Lit()
	}
	if p.Index != nil || p.Param == nil {
		return ""
	}
	return p.Param.Value
}

func (r *reader) plainParameter(p *syntax.ParamExp) []word {
	if p.Param == nil {
		return []word{unknown}
	}
	values, first := r.state.params, 1
	if p.Index != nil {
		r.effects(p.Index)
		values, first = r.lookup(p.Param.Value), 0
	}
	which := selector(p)
	n, err := strconv.Atoi(which)
	switch {
	case which == "@" || which == "*":
		return values
	case err == nil && n >= first:
		return []word{element(values, min(n-first, len(values)))}
	case p.Index != nil:
		return []word{unknown}
	case which == "0":
		return []word{r.state.name}
	}
	return []word{r.scalar(which)}
}

// withOperator works out ${name:-word} and its like where the value is known.
func (r *reader) withOperator(p *syntax.ParamExp, values []word) (result []word, ok bool) {
	operand := r.value(p.Exp.Word)
	known := len(values) == 1 && values[0].Known()
	switch op := p.Exp.Op; op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return values, true
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull:
		if known && values[0] == "" {
			return []word{operand}, op == syntax.DefaultUnsetOrNull
		}
		return values, known
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if known && values[0] != "" {
			return values, true
		}
		if p.Param != nil {
			r.forget([]word{word(p.Param.Value)})
		}
	}
	return nil, false
}
