package program

import (
	"path"
	"strings"
)

// A Word is a string of which parts may be unknown until the script runs. Each unknown
// part is replaced by one of the marks below. The marks are Unicode noncharacters, so
// they survive when a word is cut, joined or parsed again as a script.
type Word string

const (
	// Unknown stands for any text within one word.
	Unknown Word = "\ufdd0"
	// UnknownArgs stands for any number of words, as an unquoted expansion does.
	UnknownArgs Word = "\ufdd1"
	// PendingStdin stands for the call's stdin while that has not been read.
	PendingStdin Word = "\ufdd2"

	markPrefix = "\xef\xb7" // the bytes that all the marks begin with
)

func isMark(r rune) bool { return r >= 0xfdd0 && r <= 0xfdd2 }

// Literal returns text as a fully known word, replacing any character that would read as a mark.
func Literal(text string) Word {
	return Word(Word(text).replaceMarks('\ufffd'))
}

// Known reports whether all of w is known.
func (w Word) Known() bool {
	return !strings.Contains(string(w), markPrefix) || !strings.ContainsFunc(string(w), isMark)
}

// Has reports whether w contains part.
func (w Word) Has(part Word) bool { return strings.Contains(string(w), string(part)) }

// HasPrefix reports whether w is known to begin with prefix.
func (w Word) HasPrefix(prefix string) bool { return strings.HasPrefix(string(w), prefix) }

// Cut is [strings.Cut] for words.
func (w Word) Cut(sep string) (before, after Word, found bool) {
	b, a, found := strings.Cut(string(w), sep)
	return Word(b), Word(a), found
}

// IsGlob reports whether w has the form of a pattern, quoted or not.
func (w Word) IsGlob() bool {
	return strings.ContainsAny(string(w), "*?") || w.Has("[") && w.Has("]")
}

// IsConstant reports whether w is fully known and not a glob, so that it cannot expand.
func (w Word) IsConstant() bool { return w.Known() && !w.IsGlob() }

// MayEqual reports whether w could turn out to be s, which has no slash.
func (w Word) MayEqual(s string) bool {
	if w.IsConstant() {
		return string(w) == s
	}
	pattern := strings.ReplaceAll(w.replaceMarks('*'), "[!", "[^")
	matched, err := path.Match(pattern, s)
	return matched || err != nil
}

// String shows w to a person, with "…" for each part that is not known.
func (w Word) String() string { return w.replaceMarks('…') }

func (w Word) replaceMarks(with rune) string {
	if w.Known() {
		return string(w)
	}
	return strings.Map(func(r rune) rune {
		if isMark(r) {
			return with
		}
		return r
	}, string(w))
}

// Quoted returns shell text that reads back as w.
func (w Word) Quoted() Word {
	return Word("'" + strings.ReplaceAll(string(w), "'", `'\''`) + "'")
}

// OneWord returns w as if it were quoted: each UnknownArgs in it becomes Unknown.
func OneWord(w Word) Word {
	return Word(strings.ReplaceAll(string(w), string(UnknownArgs), string(Unknown)))
}

// Join puts sep between words.
func Join(words []Word, sep string) Word {
	if len(words) == 1 {
		return words[0]
	}
	var b strings.Builder
	for i, w := range words {
		if i > 0 {
			b.WriteString(sep)
		}
		b.WriteString(string(w))
	}
	return Word(b.String())
}

// Resolve returns the clean path that name has in the directory dir.
func Resolve(dir, name Word) Word {
	full := name
	if first := name[:min(len(name), len(Unknown))]; !name.HasPrefix("/") && first.Known() {
		full = dir + "/" + name
	}
	clean := Word(path.Clean(string(full)))
	if clean.Known() && !full.Known() { // ".." cancelled a part that may hold slashes
		return Unknown + "/" + Word(path.Base(string(clean)))
	}
	return clean
}

// Within reports whether the clean path w is known to be dir or to lie below it.
func (w Word) Within(dir string) bool {
	return dir != "" && (string(w) == dir || w.HasPrefix(strings.TrimSuffix(dir, "/")+"/"))
}
