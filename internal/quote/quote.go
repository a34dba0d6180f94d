// Package quote writes words as shell text.
package quote

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Words returns text that any POSIX shell reads as exactly these words.
func Words(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" || syntax.IsKeyword(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
