package runner

import (
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/internal/valid"
)

// readExports reads what export -p prints in bash, dash and busybox. A shell
// parser would not do: values need not be UTF-8, and must keep every CR.
func readExports(text string) environment {
	env := environment{}
	for text != "" {
		var word string
		word, text = cutWord(text)
		name, value, assigns := strings.Cut(word, "=")
		if assigns && valid.EnvName(name) {
			env[name] = value
		} else if strings.HasPrefix(word, "-") && strings.ContainsAny(word, "aA") {
			// Programs do not inherit an array.
			for text != "" && text[0] != '\n' {
				_, text = cutWord(text)
			}
		}
	}
	return env
}

// cutWord returns the first shell word of text, unquoted. rest starts with the blank after it.
func cutWord(text string) (word, rest string) {
	var b strings.Builder
	text = strings.TrimLeft(text, " \n")
	for text != "" && text[0] != ' ' && text[0] != '\n' {
		switch {
		case text[0] == '\'':
			var quoted string
			quoted, text, _ = strings.Cut(text[1:], "'")
			b.WriteString(quoted)
		case text[0] == '"':
			text = copyQuoted(&b, text[1:], '"', plainEscape)
		case strings.HasPrefix(text, "$'"):
			text = copyQuoted(&b, text[2:], '\'', cEscape)
		default:
			c, tail := text[0], text[1:]
			if c == '\\' && tail != "" {
				c, tail = plainEscape(text)
			}
			b.WriteByte(c)
			text = tail
		}
	}
	return b.String(), text
}

// copyQuoted unescapes text into b up to the closing quote, and returns what follows it.
func copyQuoted(b *strings.Builder, text string, closing byte, escape func(string) (byte, string)) string {
	for text != "" && text[0] != closing {
		c, tail := text[0], text[1:]
		if c == '\\' && tail != "" {
			c, tail = escape(text)
		}
		b.WriteByte(c)
		text = tail
	}
	return text[min(1, len(text)):]
}

func plainEscape(text string) (c byte, rest string) { return text[1], text[2:] }

func cEscape(text string) (c byte, rest string) {
	if text[1] == 'E' {
		return '\x1b', text[2:]
	}
	if value, _, rest, err := strconv.UnquoteChar(text, '\''); err == nil {
		return byte(value), rest
	}
	return plainEscape(text)
}
