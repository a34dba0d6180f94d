package shell

import (
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

func (r *reader) stmts(list []*syntax.Stmt) {
	for _, s := range list {
		r.stmt(s)
		r.frame.stdinUntouched = false
	}
}

func (r *reader) stmt(s *syntax.Stmt) {
	if s == nil || !r.enter() {
		return
	}
	defer r.leave()
	before, jumps := r.state, len(r.jumps)
	follow := func() {
		outer, mark := r.frame, len(r.sinks)
		r.frame.concurrent = outer.concurrent || s.Background
		// A simple command's words are expanded before its redirections apply.
		if call, ok := s.Cmd.(*syntax.CallExpr); ok {
			r.call(call, s.Redirs)
			if len(call.Args) == 1 && call.Args[0].Lit() == "exec" {
				outer.stdin = r.frame.stdin
			}
		} else {
			r.redirect(s.Redirs)
			r.compound(s.Cmd)
		}
		r.frame = outer
		r.runSinks(mark)
	}
	if s.Background {
		r.subshell(r.frame.out, follow)
	} else {
		follow()
	}
	if len(r.jumps) == jumps { // only a jump's fork outlives its statement
		r.reclaim(before)
	}
}

func (r *reader) compound(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.Block:
		r.stmts(cmd.Stmts)
	case *syntax.Subshell:
		r.subshell(r.frame.out, func() { r.stmts(cmd.Stmts) })
	case *syntax.BinaryCmd:
		if isPipe(cmd) {
			r.pipeline(chain(cmd))
		} else {
			r.andOr(chain(cmd))
		}
	case *syntax.IfClause:
		r.ifClause(cmd)
	case *syntax.CaseClause:
		r.caseClause(cmd)
	case *syntax.WhileClause:
		r.whileClause(cmd)
	case *syntax.ForClause:
		r.forClause(cmd)
	case *syntax.FuncDecl:
		r.define(cmd)
	case *syntax.DeclClause:
		r.declare(cmd)
	case *syntax.TimeClause:
		r.stmt(cmd.Stmt)
	case *syntax.CoprocClause:
		r.subshell(nil, func() {
			r.frame.stdin = unknown
			r.value(cmd.Name)
			r.stmt(cmd.Stmt)
		})
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		r.walkExpr(cmd)
	default:
		r.fail(fmt.Errorf("%s: this construct is not supported", cmd.Pos()))
	}
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// A chainItem is a statement in a pipeline or a list, with the operator before it.
type chainItem struct {
	op   syntax.BinCmdOperator
	stmt *syntax.Stmt
}

// chain flattens a pipeline or a list, so that a long one does not count against maxDepth.
func chain(cmd *syntax.BinaryCmd) []chainItem {
	var links []chainItem
	for {
		links = append(links, chainItem{cmd.Op, cmd.Y})
		left, ok := cmd.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(left) != isPipe(cmd) || len(cmd.X.Redirs) > 0 {
			links = append(links, chainItem{syntax.AndStmt, cmd.X})
			slices.Reverse(links)
			return links
		}
		cmd = left
	}
}

func (r *reader) pipeline(links []chainItem) {
	input := r.frame.stdin
	for i, l := range links {
		out := new(capture)
		if i == len(links)-1 {
			out = r.frame.out
		}
		r.subshell(out, func() {
			r.frame.stdin, r.frame.concurrent, r.frame.stdinUntouched = input, true, i > 0
			r.stmt(l.stmt)
		})
		if i < len(links)-1 {
			input = word(out.text.String())
		}
	}
}

// andOr follows a list joined by && and ||. The state carries through while the
// operator stays the same, so that in `a && cd b && c` the directory of c is known.
func (r *reader) andOr(links []chainItem) {
	r.stmt(links[0].stmt)
	r.frame.conditional, r.frame.stdinUntouched = true, false
	skipped := r.fork() // the join of every state in which the rest of the list is skipped
	for i := 1; i < len(links); i++ {
		if i > 1 && links[i].op != links[i-1].op {
			r.join(skipped)
		}
		r.stmt(links[i].stmt)
		reached := r.fork()
		r.join(skipped)
		skipped, r.state = r.fork(), reached
	}
	r.state = skipped
}

func (r *reader) ifClause(clause *syntax.IfClause) {
	var ends []state
	for ; clause != nil; clause = clause.Else {
		r.stmts(clause.Cond)
		r.frame.conditional = true
		before := r.fork()
		r.stmts(clause.Then)
		if len(clause.Cond) > 0 { // not the else branch
			ends, r.state = append(ends, r.keep()), before
		}
	}
	for _, end := range ends {
		r.join(end)
	}
}

func (r *reader) caseClause(clause *syntax.CaseClause) {
	r.value(clause.Word)
	r.frame.conditional = true
	var ends []state
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			r.value(pattern)
		}
		before := r.fork()
		r.stmts(item.Stmts)
		if item.Op == syntax.Break {
			ends, r.state = append(ends, r.keep()), before
		} else {
			r.join(before)
		}
	}
	for _, end := range ends {
		r.join(end)
	}
}

// repeat follows a loop body that runs any number of times, until a pass leaves the state unchanged.
func (r *reader) repeat(body func()) {
	r.frame.conditional, r.frame.stdinUntouched = true, false
	for r.err == nil {
		before, mark, rearranged := r.fork(), len(r.jumps), r.rearranged
		body()
		r.joinJumps(mark)
		r.join(before)
		if r.state.equal(before) && r.rearranged == rearranged {
			return
		}
	}
}

func (r *reader) forClause(clause *syntax.ForClause) {
	loop, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		r.repeat(func() { r.walkExpr(clause.Loop); r.stmts(clause.Do) })
		return
	}
	items := r.state.params
	if loop.InPos.IsValid() {
		items = r.fields(loop.Items)
	}
	if len(items) == 0 || r.frame.passes*len(items) > maxLoopPasses {
		items = []word{unknownArgs}
	}
	r.frame.passes *= len(items)
	start := len(r.jumps)
	for _, item := range items {
		pass := func() {
			mark := len(r.jumps)
			r.set(loop.Name.Value, program.OneWord(item))
			r.stmts(clause.Do)
			r.joinJumps(mark)
		}
		if item.Has(unknownArgs) || item.IsGlob() || clause.Select {
			r.set(loop.Name.Value, program.OneWord(item))
			r.repeat(pass)
		} else {
			pass()
		}
	}
	r.joinJumps(start)
}
