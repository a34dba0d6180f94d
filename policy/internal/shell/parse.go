package shell

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// script follows text in the current shell. Where bash and dash would parse it
// differently, it follows both readings.
func (r *reader) script(text word) {
	if !r.checkSize(len(text)) || !r.charge(len(text)) {
		return
	}
	defer r.releaseTrees(r.trees, len(r.functions))
	r.needsStdin = r.needsStdin || text.Has(program.PendingStdin)
	// A shell drops each NUL that it reads, even after a backslash or a $.
	source := strings.ToValidUTF8(strings.ReplaceAll(string(text), "\x00", ""), "\ufffd")
	stmts, err := r.parseAs(r.frame.shell, source)
	// The parser drops a CR before a newline. To a shell it is part of a word,
	// which matters after a backslash and in a here-document's delimiter.
	if strings.Contains(source, "\r\n") && (err != nil || strings.Contains(source, "\\\r\n") || strings.Contains(source, "<<")) {
		if exact, exactErr := r.parseAs(r.frame.shell, strings.ReplaceAll(source, "\r\n", "\r\r\n")); exactErr == nil {
			r.subshell(nil, func() { r.stmts(exact) })
			err = nil
		}
	}
	if err != nil && r.depth > 0 && !text.Known() { // the unknown parts may complete it
		stmts, err = r.parse(approximate(source), syntax.LangBash)
	}
	if err != nil {
		r.fail(err)
		return
	}
	before, escapes := r.fork(), r.echoedEscapes
	r.stmts(stmts)
	if r.frame.shell != "bash" && (r.echoedEscapes > escapes || dashDiffers(source)) {
		r.subshell(nil, func() {
			r.state, r.frame.dash = before, true
			r.asDash(source)
		})
	}
}

func dashDiffers(source string) bool {
	has := func(part string) bool { return strings.Contains(source, part) }
	return has("&>") || has("$'") || has("$[") || has("[[") && has("||") ||
		has("((") && strings.Count(source, "((") > strings.Count(source, "$((")
}

// asDash follows source as dash reads it: &> is & and then >, (( is two
// subshells, and [[, $[ and $' are nothing special.
func (r *reader) asDash(source string) {
	split := strings.ReplaceAll(source, "&>", "& >")
	stmts, err := r.parse(strings.ReplaceAll(split, "$[", `\$[`), syntax.LangPOSIX)
	r.stmts(stmts) // a shell runs the lines before an error
	if err != nil && split != source {
		// The POSIX parser rejects some constructs that dash rejects only when it reaches them.
		stmts, _ = r.parse(split, syntax.LangBash)
		r.stmts(stmts)
	}
}

// parse parses source. On an error it also returns the statements before it.
func (r *reader) parse(source string, lang syntax.LangVariant) (stmts []*syntax.Stmt, err error) {
	if !r.charge(len(source)) {
		return nil, r.err
	}
	syntax.Variant(lang)(r.parser)
	for stmt, stmtErr := range r.parser.StmtsSeq(r.meter(source, r.parser)) {
		if err == nil {
			err = stmtErr
		}
		if err == nil {
			stmts = append(stmts, stmt)
		}
		if len(stmts) > maxStatements {
			r.fail(fmt.Errorf("%w: it has more than %d statements", ErrLimit, maxStatements))
			return nil, r.err
		}
	}
	if !r.hasRoom(0) {
		return nil, r.err
	}
	if err != nil && strings.Contains(err.Error(), "nesting is deeper than") {
		r.tooDeep()
	}
	return stmts, err
}

func (r *reader) parseAs(shell, source string) ([]*syntax.Stmt, error) {
	trees := r.trees
	stmts, err := r.parse(source, syntax.LangBash)
	switch {
	case err == nil || r.err != nil:
		return stmts, err
	case shell == "zsh" || shell == "fish":
		return r.parse(approximate(source), syntax.LangBash)
	}
	for last, tries := err, 0; tries < maxRepairs && r.err == nil; tries++ {
		var ok bool
		r.trees = trees // the last attempt is garbage
		if source, ok = r.repair(source, errorOffset(last)); !ok {
			break
		}
		if stmts, last = r.parse(source, syntax.LangBash); last == nil {
			return stmts, nil
		}
	}
	return nil, err
}

func errorOffset(err error) int {
	if e, ok := errors.AsType[syntax.ParseError](err); ok {
		return int(e.Pos.Offset())
	}
	if e, ok := errors.AsType[syntax.LangError](err); ok {
		return int(e.Pos.Offset())
	}
	return 0
}

// runtimeChecked matches the start of constructs whose syntax bash checks only when it runs them.
var runtimeChecked = regexp.MustCompile("`|\\$\\{|\\$?\\(\\(|\\$\\(|! !|\\b(export|declare|local|readonly|typeset|let) |\\w\\[")

// repair works around a syntax error that bash would not notice while parsing, such
// as ${a.b} in a here-document. It rewrites the construct near offset at, keeping
// any commands in it, and returns the first rewrite that gets the parser further.
func (r *reader) repair(source string, at int) (string, bool) {
	const reach, tries = 2048, 6
	at = min(at, len(source))
	from := max(0, at-reach)
	found := runtimeChecked.FindAllStringIndex(source[from:min(at+3, len(source))], -1)
	for n := len(found) - 1; n >= max(0, len(found)-tries); n-- {
		i, j := from+found[n][0], from+found[n][1]
		for _, e := range rewrites(source, from, i, j, at) {
			repaired := source[:i] + e.with + source[e.end:]
			trees := r.trees
			_, err := r.parse(repaired, syntax.LangBash)
			if r.trees = trees; err == nil || errorOffset(err) > at+len(e.with)-(e.end-i) {
				return repaired, true
			}
		}
	}
	return "", false
}

// A rewrite replaces the source from an opener up to end.
type rewrite struct {
	with string
	end  int
}

// rewrites lists the possible repairs of an error at offset at. source[i:j]
// opens the suspect construct, and from is where the search for it began.
func rewrites(source string, from, i, j, at int) []rewrite {
	opener := source[i:j]
	escaped := rewrite{`\` + opener, j}
	// An unclosed construct is a real syntax error, except in a here-document.
	var unclosed []rewrite
	if strings.Contains(source[:i], "<<") && (i == at || opener == "${") {
		unclosed = []rewrite{escaped}
	}
	switch {
	case opener == "${":
		return append([]rewrite{{"${_:-" + string(unknown), j}}, unclosed...)
	case opener == "$(":
		return unclosed
	case strings.HasSuffix(opener, "(("):
		return []rewrite{{strings.TrimSuffix(opener, "(") + " (", j}}
	case opener == "! !":
		return []rewrite{{"", j}}
	case opener == "`":
		length := strings.IndexByte(source[j:], '`')
		if length < 0 || j+length < at || strings.Count(source[from:i], "`")%2 == 1 {
			return unclosed
		}
		return []rewrite{{"$(" + approximate(source[j:j+length]) + ")", j + length + 1}}
	case strings.HasSuffix(opener, "["):
		return []rewrite{{opener[:1] + `\[`, j}}
	}
	return []rewrite{escaped}
}

// approximate turns text that cannot be parsed into a script of the commands that it seems to contain.
func approximate(text string) string {
	var script strings.Builder
	for piece := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(";&|(){}`\n", c) }) {
		begun := false
		for field := range strings.FieldsSeq(piece) {
			if begun = begun || !syntax.IsKeyword(field); !begun {
				continue
			}
			w := word(strings.Trim(field, `'"`))
			if w.Has("$") {
				w = unknown
			}
			script.WriteString(string(w.Quoted()) + " ")
		}
		if begun {
			script.WriteString("; ")
		}
	}
	return script.String()
}
