package config

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// checkYAML checks that node fits the type of field, and records the line of
// every key. Viper alone would fold the case of keys, split them at dots, skip
// empty ones, and name no line.
func checkYAML(at keyPath, node *yaml.Node, field reflect.StructField) {
	node = unalias(node)
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case node.ShortTag() == "!!null":
	case t.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		checkKeys(at, node, t)
	case t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			at.loader.origins[at.item(i).path] = origin{line: item.Line}
			if item = unalias(item); item.ShortTag() == "!!null" || item.Kind == yaml.ScalarNode && item.Value == "" {
				at.item(i).errorf("is an empty list item: fill it in or remove it")
				continue
			}
			checkYAML(at.item(i), item, reflect.StructField{Type: t.Elem()})
		}
	case node.Kind != yaml.ScalarNode || !scalarFits(node, t, field.Tag):
		at.errorf("must be %s, but is %s", describeType(t), describeNode(node, t))
	case strings.Contains(node.Value, "\x00"):
		at.errorf("holds a NUL byte")
	}
}

func checkKeys(at keyPath, mapping *yaml.Node, t reflect.Type) {
	// Keys merged with << go first, so that a key which overrides one is reported at its own line.
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].ShortTag() != "!!merge" {
			continue
		}
		merged := []*yaml.Node{mapping.Content[i+1]}
		if merged[0].Kind == yaml.SequenceNode {
			merged = merged[0].Content
		}
		for _, m := range merged {
			checkYAML(at, m, reflect.StructField{Type: t})
		}
	}
	names, fields := keysOf(t)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := unalias(mapping.Content[i]), unalias(mapping.Content[i+1])
		if key.ShortTag() == "!!merge" {
			continue
		}
		at := at.key(key.Value)
		at.loader.origins[at.path] = origin{line: key.Line, null: value.ShortTag() == "!!null"}
		if field, ok := fields[key.Value]; ok {
			checkEmpty(at, key.Value, value)
			checkYAML(at, value, field)
		} else {
			at.errorf("unknown key; %s", suggest(key.Value, names))
		}
	}
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// keysOf returns a section's keys in order, and the field of each.
func keysOf(t reflect.Type) (names []string, fields map[string]reflect.StructField) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("mapstructure"); name != "" && name != "-" && !field.Anonymous {
			names, fields[name] = append(names, name), field
		}
	}
	return names, fields
}

// scalarFits reports whether a scalar can fill a t. A string field that is
// tagged config:"number" also takes a whole number, as a user id is.
func scalarFits(node *yaml.Node, t reflect.Type, tag reflect.StructTag) bool {
	// YAML reads 022 as octal, which nobody who writes a port means.
	n, err := strconv.ParseInt(strings.ReplaceAll(node.Value, "_", ""), 10, 64)
	var decoded int64
	isInt := node.ShortTag() == "!!int" && err == nil && node.Decode(&decoded) == nil && decoded == n
	switch {
	case t == reflect.TypeFor[time.Duration]():
		_, err := time.ParseDuration(node.Value)
		return err == nil
	case t.Kind() == reflect.String:
		return node.ShortTag() == "!!str" || isInt && tag.Get("config") == "number"
	case t.Kind() == reflect.Bool:
		return node.ShortTag() == "!!bool"
	case t.Kind() == reflect.Float64:
		return isInt || node.ShortTag() == "!!float"
	}
	return isInt && reflect.Zero(t).CanInt()
}

func describeType(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration with a unit, such as 90s or 30m"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Float64:
		return "a number, such as 2 or 0.5"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Struct:
		return "a mapping of keys to values"
	}
	return "a whole number in decimal"
}

func describeNode(node *yaml.Node, want reflect.Type) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case want.Kind() == reflect.Slice || want.Kind() == reflect.Struct:
		// The value is left out of the message, since it may be a secret.
		return "a single value"
	case node.ShortTag() == "!!str":
		return "the string " + strconv.Quote(node.Value)
	case want.Kind() == reflect.String:
		return node.Value + ": put it in quotes"
	}
	return node.Value
}

func suggest(key string, names []string) string {
	if len(names) == 0 {
		return "there are none to choose from"
	}
	best, least := "", 3
	for _, name := range names {
		if d := levenshtein.ComputeDistance(strings.ToLower(key), name); d < least {
			best, least = name, d
		}
	}
	if best != "" {
		return "did you mean " + best + "?"
	}
	return "choose from " + strings.Join(names, ", ")
}
