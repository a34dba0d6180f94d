package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// redirectCommand opens the redirections of the simple command args.
func (r *reader) redirectCommand(args []word, list []*syntax.Redirect) {
	r.frame.command = args
	r.redirect(list)
	r.frame.command = nil
}

// redirect reports the files that are opened, and changes the frame's streams.
func (r *reader) redirect(list []*syntax.Redirect) {
	for _, rd := range list {
		input := unknown
		switch rd.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			input = r.heredoc(rd)
		case syntax.WordHdoc:
			input = r.value(rd.Word) + "\n"
		case syntax.DplIn:
			input = r.newCall(nil).Open("/dev/fd/" + r.value(rd.Word))
		case syntax.RdrIn, syntax.RdrInOut:
			for _, name := range r.fields([]*syntax.Word{rd.Word}) {
				input = r.newCall(nil).Open(name)
				r.open(rd, name, rd.Op == syntax.RdrInOut)
			}
		default:
			r.redirectOutput(rd)
			continue
		}
		if rd.N == nil || rd.N.Value == "0" {
			r.frame.stdin, r.frame.stdinUntouched = input, rd.Op != syntax.DplIn
		} else if r.pipe(input); len(rd.N.Value) == 1 {
			r.pipes[word("/dev/fd/"+rd.N.Value)] = input + "\n" + unknown // it may have been opened again
		}
	}
}

// A sink is a >(…) with what has been written to it.
type sink struct {
	stmts []*syntax.Stmt
	input *capture
}

// runSinks follows the sinks from index mark on, now that their input is known, and removes them.
func (r *reader) runSinks(mark int) {
	for _, s := range r.sinks[mark:] {
		r.subshell(r.frame.out, func() {
			r.frame.stdin = word(s.input.text.String()) + unknown
			r.stmts(s.stmts)
		})
	}
	r.sinks = r.sinks[:mark]
}

func (r *reader) redirectOutput(rd *syntax.Redirect) {
	if sub, ok := rd.Word.Parts[0].(*syntax.ProcSubst); ok && len(rd.Word.Parts) == 1 && rd.N == nil {
		r.frame.out = new(capture)
		r.sinks = append(r.sinks, sink{sub.Stmts, r.frame.out})
		return
	}
	for _, name := range r.fields([]*syntax.Word{rd.Word}) {
		isDescriptor := rd.Op == syntax.DplOut && strings.Trim(string(name), "0123456789-") == ""
		if !isDescriptor {
			r.open(rd, name, true)
		}
		switch {
		case rd.N != nil && rd.N.Value != "1":
		case isDescriptor || !name.Known() || name.HasPrefix("/dev/") && name != "/dev/null":
			if r.frame.out != nil {
				r.frame.out.inexact = true // the target may be the captured stream itself
			} else if !isDescriptor {
				r.frame.out = r.create(name, true)
			}
		default:
			r.frame.out = r.create(name, rd.Op == syntax.AppOut || rd.Op == syntax.AppAll)
		}
	}
}

func (r *reader) open(rd *syntax.Redirect, name word, write bool) {
	if _, isPipe := r.pipes[name]; isPipe || files.IsStream(program.Resolve(r.state.dir, name)) {
		return
	}
	file := files.Describe(r.sandbox, r.state.dir, name)
	if shown := rd.Op.String() + " " + name.String(); write {
		if file.Secret && !file.Scratch && len(r.frame.command) > 0 {
			file.NewSecret = files.PrintsNewSecret(r.newCall(r.frame.command), name)
		}
		r.report(shown, fact.FileWrite{File: file})
	} else {
		r.report(shown, fact.FileRead{File: file})
	}
}

func (r *reader) heredoc(rd *syntax.Redirect) word {
	if rd.Hdoc == nil {
		return ""
	}
	quoted := slices.ContainsFunc(rd.Word.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return !ok || strings.Contains(lit.Value, `\`)
	})
	var text word
	if quoted {
		text = word(rd.Hdoc.Lit())
		r.charge(len(text))
	} else {
		b := fieldBuilder{r: r, joined: true}
		b.quoted(rd.Hdoc.Parts, "$`\\")
		text = b.text()
	}
	if rd.Op != syntax.DashHdoc {
		return text
	}
	var stripped strings.Builder
	for line := range strings.Lines(string(text)) {
		stripped.WriteString(strings.TrimLeft(line, "\t"))
	}
	return word(stripped.String())
}
