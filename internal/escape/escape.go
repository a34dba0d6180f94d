// Package escape makes an agent's text safe for a person to read. Control,
// bidirectional and other unprintable characters are written as escapes.
package escape

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Text writes unprintable characters as Go escapes.
func Text(text string) string {
	return unprintable(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// Exact is Text, but also doubles each backslash, so that a reader can tell an escape from text that looks like one.
func Exact(text string) string { return Text(strings.ReplaceAll(text, `\`, `\\`)) }

// JSON writes unprintable characters as \u escapes, so the JSON keeps its meaning.
func JSON(data []byte) string {
	return unprintable(strings.TrimSpace(string(data)), func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func unprintable(text string, escape func(rune) string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(escape(r))
		}
	}
	return b.String()
}
