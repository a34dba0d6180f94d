package cli

import (
	"strings"
	"unicode"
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
