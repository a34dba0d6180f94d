package forge

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// fields are the parameters of a query or a body, as encoding/json decodes them.
type fields map[string]any

// values returns the scalars at a dotted path, flattening lists. Only some forges
// ignore the case of keys, so a key that differs in case adds an unknown value.
func (f fields) values(dotted string) []word { return valuesAt(map[string]any(f), dotted) }

func valuesAt(node any, dotted string) (found []word) {
	switch node := node.(type) {
	case map[string]any:
		name, rest, _ := strings.Cut(dotted, ".")
		for key, child := range node {
			if key == name {
				found = append(found, valuesAt(child, rest)...)
			} else if strings.EqualFold(key, name) {
				found = append(found, program.Unknown)
			}
		}
	case []any:
		for _, child := range node {
			found = append(found, valuesAt(child, dotted)...)
		}
	case string:
		if dotted == "" {
			return []word{word(node)}
		}
		return []word{program.Unknown}
	case bool:
		return []word{word(strconv.FormatBool(node))}
	}
	return found
}

func readBody(body word) fields {
	text := strings.TrimSpace(string(body))
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return readForm(text)
	}
	var f fields
	if json.Unmarshal([]byte(fillUnknown(text, "null")), &f) != nil {
		return nil
	}
	return f
}

// fillUnknown replaces each unknown part that is outside a quoted string.
func fillUnknown(text, with string) string {
	if word(text).Known() {
		return text
	}
	var b strings.Builder
	quoted, escaped := false, false
	for _, c := range text {
		if !quoted && !word(c).Known() {
			b.WriteString(with)
			continue
		}
		quoted = quoted != (c == '"' && !escaped)
		escaped = c == '\\' && !escaped
		b.WriteRune(c)
	}
	return b.String()
}

func readForm(text string) fields {
	f := fields{}
	form, _ := url.ParseQuery(text) // a malformed pair is skipped, so its value is unknown
	for name, values := range form {
		list := make([]any, len(values))
		for i, value := range values {
			list[i] = value
		}
		f[name] = list
	}
	return f
}

// add sets a field whose name may be nested, as in input[branch][name].
func (f fields) add(name, value word) {
	keys := strings.FieldsFunc(string(name), func(c rune) bool { return c == '[' || c == ']' })
	if len(keys) == 0 || len(keys) > maxFieldDepth {
		return
	}
	for _, key := range keys[:len(keys)-1] {
		child, ok := f[key].(fields)
		if !ok {
			child = fields{}
			f[key] = child
		}
		f = child
	}
	list, _ := f[keys[len(keys)-1]].([]word)
	f[keys[len(keys)-1]] = append(list, value)
}

const maxFieldDepth = 32

func (f fields) encode() word {
	text, err := json.Marshal(f)
	if err != nil {
		return program.Unknown
	}
	return word(text)
}
