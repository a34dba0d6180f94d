package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// stripControls replaces unprintable characters with spaces, so that text from a sandbox cannot control the terminal.
func stripControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// escapeText writes control, bidirectional and other unprintable characters as Go escapes.
func escapeText(text string) string {
	return escapeUnprintable(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// escapeJSON writes unprintable characters as \u escapes, so the JSON keeps its meaning.
func escapeJSON(data []byte) string {
	return escapeUnprintable(strings.TrimSpace(string(data)), func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escapeUnprintable(text string, escape func(rune) string) string {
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
