package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// parameter expands $name and ${…}. An unsupported form gives an unknown value.
func (r *reader) parameter(p *syntax.ParamExp) []word {
	values := r.plainParameter(p)
	isList := selector(p) == "@" || selector(p) == "*"
	if p.Excl {
		name := element(values, 0)
		r.expandSubscripts(name)
		if values = []word{unknownArgs}; !isList && p.Names == 0 && syntax.ValidName(string(name)) {
			values = []word{r.scalar(string(name))}
		}
	}
	ok := !p.Length
	switch {
	case p.Slice != nil:
		values, ok = r.slice(p, values, isList)
	case p.Repl != nil:
		orig, origOK := r.operand(p.Repl.Orig)
		with, withOK := r.operand(p.Repl.With)
		if ok = origOK && withOK; ok {
			values, ok = r.applyOperator(values, syntax.ParamExp{Repl: &syntax.Replace{All: p.Repl.All, Orig: orig, With: with}})
		}
	case p.Exp != nil:
		values, ok = r.withOperator(p, values)
	}
	switch {
	case ok:
		return values
	case selector(p) == "@" && !p.Length:
		return []word{unknownArgs}
	}
	return []word{unknown}
}

// selector returns a parameter's subscript, such as "@", "*" or "1". Without
// one it returns the name, so that $@ and ${a[@]} both give "@".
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
		r.walkExpr(p.Index)
		values, first = r.lookup(p.Param.Value), 0
	}
	which := selector(p)
	n, err := strconv.Atoi(which)
	if i, ok := r.number(p.Index); ok {
		if n, err = i, nil; n < 0 && !slices.Contains(values, unknownArgs) {
			n += len(values)
		}
	}
	r.charge(len(values))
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

// number returns the value of an integer, or of a variable that holds one.
func (r *reader) number(x syntax.ArithmExpr) (int, bool) {
	switch x := x.(type) {
	case *syntax.UnaryArithm:
		n, ok := r.number(x.X)
		return -n, ok && x.Op == syntax.Minus
	case *syntax.Word:
		text := x.Lit()
		if p, ok := x.Parts[0].(*syntax.ParamExp); ok && len(x.Parts) == 1 && p.Short && p.Index == nil && p.Param != nil {
			text = p.Param.Value
			if !syntax.ValidName(text) {
				return 0, false
			}
		}
		if syntax.ValidName(text) {
			text = string(r.scalar(text))
		}
		n, err := strconv.ParseInt(text, 0, 32)
		return int(n), err == nil
	}
	return 0, false
}

func (r *reader) slice(p *syntax.ParamExp, values []word, isList bool) ([]word, bool) {
	bounds, known := [2]int{0, maxText}, true
	for i, x := range []syntax.ArithmExpr{p.Slice.Offset, p.Slice.Length} {
		if x != nil {
			r.walkExpr(x)
			n, ok := r.number(x)
			bounds[i], known = n, known && ok
		}
	}
	within := func(size int) (from, to int) {
		if from = min(bounds[0], size); from < 0 {
			from = max(0, size+from)
		}
		if bounds[1] < 0 {
			return from, max(from, size+bounds[1])
		}
		return from, min(size, from+bounds[1])
	}
	if !known || slices.Contains(values, unknownArgs) {
		return nil, false
	}
	if isList {
		if p.Index == nil {
			values = append([]word{r.state.name}, values...)
		}
		from, to := within(len(values))
		return values[from:to], true
	}
	value := element(values, 0)
	if !r.charge(len(value)) || !r.hasRoom(4*len(value)) {
		return nil, false
	}
	letters := []rune(string(value))
	from, to := within(len(letters))
	return []word{word(letters[from:to])}, value.Known()
}

// A pattern is applied only to a value and operand up to these lengths.
// Otherwise the result is unknown.
const maxPatternInput, maxOperand = 256, 64

// operand returns a pattern or a replacement with its expansions done.
func (r *reader) operand(w *syntax.Word) (*syntax.Word, bool) {
	value := r.value(w)
	if w == nil || w.Lit() != "" {
		return w, len(value) <= maxOperand && value.Known()
	}
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Value: string(value)}}}, len(value) <= maxOperand && value.IsConstant()
}

// applyOperator applies an operator whose operands are constant to each value.
func (r *reader) applyOperator(values []word, p syntax.ParamExp) ([]word, bool) {
	p.Param = &syntax.Lit{Value: "v"}
	edited := make([]word, len(values))
	for i, value := range values {
		if len(value) > maxPatternInput || !value.Known() || !r.charge(4*commandWork+entryWork*len(value)) {
			return nil, false
		}
		config := &expand.Config{Env: expand.ListEnviron("v=" + string(value))}
		text, err := expand.Literal(config, &syntax.Word{Parts: []syntax.WordPart{&p}})
		if err != nil {
			return nil, false
		}
		edited[i] = word(text)
	}
	return edited, true
}

// withOperator works out ${name:-word}, ${name#pattern} and their like.
func (r *reader) withOperator(p *syntax.ParamExp, values []word) (result []word, ok bool) {
	op := p.Exp.Op
	switch op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		r.value(p.Exp.Word)
		return values, true
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull,
		syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		return r.withDefault(p, values)
	case syntax.OtherParamOps:
		value := element(values, 0)
		switch p.Exp.Word.Lit() {
		case "P":
			r.expandText(value)
		case "Q":
			return []word{value.Quoted()}, len(values) == 1
		case "L":
			return []word{word(strings.ToLower(string(value)))}, len(values) == 1
		}
		return nil, false
	}
	pattern, ok := r.operand(p.Exp.Word)
	if !ok {
		return nil, false
	}
	return r.applyOperator(values, syntax.ParamExp{Exp: &syntax.Expansion{Op: op, Word: pattern}})
}

func (r *reader) withDefault(p *syntax.ParamExp, values []word) (result []word, ok bool) {
	operand, op := r.value(p.Exp.Word), p.Exp.Op.String()
	empty := len(values) == 0 || len(values) == 1 && values[0] == ""
	// The state does not distinguish an empty variable from an unset one.
	known := empty && op[0] == ':' || !empty && strings.Trim(string(element(values, 0)), string(unknown)) != ""
	alternate, assigns := strings.HasSuffix(op, "+"), strings.HasSuffix(op, "=") && p.Param != nil
	if !known && operand != "" {
		r.defaults++
		known, empty = r.frame.takeDefaults, !alternate
	}
	switch {
	case !known:
		if assigns {
			r.markUnknown([]word{word(p.Param.Value)})
		}
		return nil, false
	case alternate && empty:
		return []word{""}, true
	case assigns && empty:
		r.set(p.Param.Value, operand)
	case !alternate && !empty:
		return values, true
	}
	return []word{operand}, true
}
