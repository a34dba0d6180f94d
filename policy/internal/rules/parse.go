package rules

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/cedar-policy/cedar-go"
)

var (
	// cedar-go gives a position only in the text of its errors.
	syntaxError     = regexp.MustCompile(`(?s)<input>:(\d+):(\d+):? ?(.*)`)
	stringOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|//.*`)
	temporalBlock   = regexp.MustCompile(`\btemporal\s*\{|\b(?:when|unless|def)\s+temporal\b`)
)

// parse reads a Cedar file. An error begins with name and, if it has one, the line.
func parse(name, text string) (cedar.PolicyList, error) {
	// Cedar ends a comment only at LF, so with CR alone one would hide every rule.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decode(text))
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s: the file holds NUL bytes; save it as UTF-8 text", name)
	}
	policies, err := cedar.NewPolicyListFromBytes(name, []byte(text))
	if err != nil {
		return nil, explainSyntax(name, text, err)
	}
	if len(policies) == 0 {
		return nil, fmt.Errorf("%s: the file has no rules; add one, or take the file off the list of policies", name)
	}
	return policies, nil
}

// decode drops a byte order mark, and reads UTF-16 where the mark says so.
func decode(text string) string {
	var order binary.ByteOrder
	switch {
	case len(text)%2 == 0 && strings.HasPrefix(text, "\xff\xfe"):
		order = binary.LittleEndian
	case len(text)%2 == 0 && strings.HasPrefix(text, "\xfe\xff"):
		order = binary.BigEndian
	default:
		return strings.TrimPrefix(text, "\ufeff")
	}
	var units []uint16
	for data := []byte(text[2:]); len(data) > 0; data = data[2:] {
		units = append(units, order.Uint16(data))
	}
	return string(utf16.Decode(units))
}

func explainSyntax(name, text string, err error) error {
	code := stringOrComment.ReplaceAllStringFunc(text, func(s string) string {
		return strings.Repeat("\n", strings.Count(s, "\n"))
	})
	lineAt := func(offset int) int { return 1 + strings.Count(code[:offset], "\n") }
	if at := temporalBlock.FindStringIndex(code); at != nil {
		return fmt.Errorf("%s:%d: temporal clauses are not supported, since each command is judged without those before it; remove the rule",
			name, lineAt(at[0]))
	}
	m := syntaxError.FindStringSubmatch(err.Error())
	if m == nil {
		return fmt.Errorf("%s: syntax error: %w", name, errors.Unwrap(err))
	}
	if detail, atEnd := strings.CutPrefix(m[3], `"": `); atEnd {
		return fmt.Errorf("%s:%d: syntax error: the file ends inside a rule (%s); each rule ends with a semicolon",
			name, lineAt(len(strings.TrimRight(code, " \t\n"))), detail)
	}
	return fmt.Errorf("%s:%s: syntax error at column %s: %s", name, m[1], m[2], m[3])
}
