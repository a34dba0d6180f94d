package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// printable keeps text that came from a sandbox from driving the operator's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// visible spells out control, bidirectional and other characters that do not print.
func visible(text string) string {
	return escapeUnprintable(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// visibleJSON is visible for JSON, whose meaning it keeps.
func visibleJSON(data []byte) string {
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
