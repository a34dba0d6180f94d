// Package strands recognises the shell strings by which the Strands SDKs work on
// files and run code. Only an exact match counts, so a string that is recognised
// does nothing else, whoever sent it.
package strands

import (
	"encoding/base64"
	"io"
	"strings"
)

// A Kind is what a string does.
type Kind int

// The kinds. Other is any script that is none of the rest.
const (
	Other Kind = iota
	Read
	Write
	Remove
	Code
)

// An Operation is what one string means.
type Operation struct {
	Kind Kind
	// Path is the file or directory, which may be relative. It is empty for Code.
	Path string
	// Dir is where the string changes to first, or empty. It may be relative.
	Dir string
	// Exports is set when the string sets variables, which may change what its programs are.
	Exports bool
}

// patterns are the scripts that the SDKs send. A placeholder in ‹› matches one literal
// shell word, which must be the same wherever it recurs. ‹DATA› matches a line of base64.
var patterns = []struct {
	kind Kind
	text string
}{
	{Code, "base64 -d << '‹EOF›' | ‹LANGUAGE›\n‹DATA›\n‹EOF›"},
	{Write, `mkdir -p "$(dirname ‹P›)" && base64 -d << '‹EOF›' > ‹P›` + "\n‹DATA›\n‹EOF›"},
	{Remove, "rm ‹P›"},
	{Read, "base64 < ‹P›"},
	{Read, "test -d ‹P› || exit 77; env QUOTING_STYLE=literal ls -1ap ‹P›"},
	{Read, `{ test -e ‹P› || { p=‹P›; while p=$(dirname -- "$p"); ! test -d "$p"; do :; done; test -x "$p" || exit 79; exit 77; }; ` +
		`test -r ‹P› || exit 79; test -d ‹P› && exit 78; base64 < ‹P›; }`},
}

// Recognise says what script does, allowing for the cd and export that SshSandbox puts before it.
func Recognise(script string) Operation {
	var op Operation
	if dir, rest, ok := cutStep(script, "cd "); ok && isOperand(unquote(dir)) && wordLength(dir) == len(dir) {
		op.Dir, script = unquote(dir), rest
	}
	if _, rest, ok := cutStep(script, "export "); ok {
		op.Exports, script = true, rest
	}
	for _, pattern := range patterns {
		words, ok := match(pattern.text, script)
		if path := unquote(words["P"]); ok && (pattern.kind == Code || isOperand(path)) {
			op.Kind, op.Path = pattern.kind, path
			return op
		}
	}
	return Operation{}
}

// Source returns the code in a script whose kind is Code.
func Source(script string) string {
	lines := strings.Split(strings.TrimSuffix(script, "\n"), "\n")
	code, _ := base64.StdEncoding.DecodeString(lines[max(0, len(lines)-2)]) // base64 -d also gives what it can.
	return string(code)
}

// Content returns what a script whose kind is Write puts in its file.
func Content(script string) io.Reader {
	body := script[:max(0, strings.LastIndex(script, "\nSTRANDS_EOF_"))]
	return base64.NewDecoder(base64.StdEncoding, strings.NewReader(body[strings.LastIndexByte(body, '\n')+1:]))
}

// isOperand reports whether a program takes word for a path, and not an option.
func isOperand(word string) bool { return word != "" && word[0] != '-' }

// cutStep cuts "COMMAND WORD… && " from the start of script.
func cutStep(script, command string) (words, rest string, ok bool) {
	script, ok = strings.CutPrefix(script, command)
	for end := 0; ok; end++ {
		n := wordLength(script[end:])
		end += n
		if rest, found := strings.CutPrefix(script[end:], " && "); found && n > 0 {
			return script[:end], rest, true
		}
		ok = n > 0 && strings.HasPrefix(script[end:], " ")
	}
	return "", "", false
}

// match reports whether script fits pattern, and returns the text of each placeholder.
func match(pattern, script string) (words map[string]string, ok bool) {
	for {
		literal, tail, more := strings.Cut(pattern, "‹")
		if script, ok = strings.CutPrefix(script, literal); !ok || !more {
			return words, ok && (script == "" || script == "\n")
		}
		var name string
		name, pattern, _ = strings.Cut(tail, "›")
		n := placeholderLength(name, script)
		if earlier, seen := words[name]; seen && earlier != script[:n] || n == 0 && name != "DATA" {
			return nil, false
		}
		if words == nil {
			words = map[string]string{}
		}
		words[name], script = script[:n], script[n:]
	}
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func placeholderLength(name, text string) int {
	switch name {
	case "DATA":
		return prefixLength(text, alphanumeric+"+/=")
	case "EOF":
		// Base64 has no underscore, so with this prefix the data cannot end the here-document early.
		if !strings.HasPrefix(text, "STRANDS_EOF_") {
			return 0
		}
		return prefixLength(text, alphanumeric+"_-")
	}
	return wordLength(text)
}

func prefixLength(text, characters string) int {
	return len(text) - len(strings.TrimLeft(text, characters))
}

// wordPart reads the quoted or plain part of a shell word at the start of text, in the quoting of either SDK.
func wordPart(text string) (value string, length int) {
	switch {
	case strings.HasPrefix(text, `\'`):
		return "'", 2
	case strings.HasPrefix(text, `"'"`):
		return "'", 3
	case strings.HasPrefix(text, "'"):
		if value, _, closed := strings.Cut(text[1:], "'"); closed {
			return value, len(value) + 2
		}
	}
	length = prefixLength(text, alphanumeric+"_@%+=:,./-")
	return text[:length], length
}

func wordLength(text string) (length int) {
	for {
		_, n := wordPart(text[length:])
		if n == 0 {
			return length
		}
		length += n
	}
}

func unquote(word string) string {
	var b strings.Builder
	for value, n := wordPart(word); n > 0; value, n = wordPart(word) {
		b.WriteString(value)
		word = word[n:]
	}
	return b.String()
}
