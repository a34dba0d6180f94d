package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/config"
)

// keySections names the table of each type that has its own. The keys of any
// other type stand in the table of its parent, after a dot.
var keySections = map[string]string{
	"Config": "gateway", "Client": "clients", "Sandbox": "sandboxes", "Common": "common", "Docker": "docker",
	"Kubernetes": "kubernetes", "SSH": "ssh", "Local": "local", "Template": "templates", "Forge": "forges",
	"Credential": "credentials", "Policy": "policy",
}

// sampleOnly are the fields that defaults.yaml has to set, though they are optional and have no default.
var sampleOnly = []string{"Receiver.URL", "Forge.TokenEnv", "Merge.Reviewers", "Credential.TokenEnv"}

// keyTables lists the configuration's keys. A key's meaning is the first paragraph
// of its field's comment, and its default is what loading defaults.yaml gives it.
// A comment overrides that by ending in "It is required." or "The default is TEXT."
func keyTables() (map[string]table, error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SANDGATE_") {
			_ = os.Unsetenv(name) // It would override a default.
		}
	}
	defaults, err := config.Load("defaults.yaml")
	if err != nil {
		return nil, err
	}
	comments, err := fieldComments("../config")
	if err != nil {
		return nil, err
	}
	w := keyWalker{comments, map[string]table{}}
	return w.tables, w.walk(reflect.ValueOf(*defaults), "", "")
}

type keyWalker struct {
	comments map[string]string // By TYPE.FIELD.
	tables   map[string]table
}

// walk adds the keys of the struct v, each after prefix, to the table called name.
func (w keyWalker) walk(v reflect.Value, name, prefix string) error {
	if section, ok := keySections[v.Type().Name()]; ok {
		name, prefix = "keys-"+section, ""
		if _, done := w.tables[name]; done {
			return nil
		}
		w.tables[name] = table{header: []string{"Key", "Default", "Meaning"}}
	}
	for field, value := range v.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("mapstructure"), ",")
		if key == "-" || !field.IsExported() {
			continue
		}
		if block := element(value); block.Kind() == reflect.Struct {
			inner := prefix
			if value.Kind() == reflect.Slice {
				inner += key + "[]."
			} else if key != "" {
				inner += key + "."
			}
			if err := w.walk(block, name, inner); err != nil {
				return err
			}
			continue
		}
		id := v.Type().Name() + "." + field.Name
		meaning, stated, ok := readComment(field.Name, w.comments[id])
		if !ok {
			return fmt.Errorf("give config.%s a comment that starts with its name", id)
		}
		if slices.Contains(sampleOnly, id) {
			value = reflect.Zero(field.Type)
		}
		t := w.tables[name]
		t.rows = append(t.rows, []string{code(prefix + key), cmp.Or(stated, formatDefault(value)), meaning})
		w.tables[name] = t
	}
	return nil
}

// element returns what a pointer points to or a list's first item, or a zero value if there is none.
func element(v reflect.Value) reflect.Value {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		return v.Elem()
	case kind == reflect.Slice && v.Len() > 0:
		return v.Index(0)
	case kind == reflect.Pointer || kind == reflect.Slice:
		return reflect.Zero(v.Type().Elem())
	}
	return v
}

// readComment turns "Port is the TCP port. The default is 22." into "The TCP port." and "22".
func readComment(field, comment string) (meaning, statedDefault string, ok bool) {
	paragraph, _, _ := strings.Cut(comment, "\n\n")
	meaning, ok = strings.CutPrefix(strings.Join(strings.Fields(paragraph), " "), field+" ")
	meaning = capitalize(strings.TrimPrefix(strings.TrimPrefix(meaning, "is "), "are "))
	if rest, required := strings.CutSuffix(meaning, " It is required."); required {
		return rest, "required", ok
	}
	meaning, statedDefault, _ = strings.Cut(meaning, " The default is ")
	return meaning, strings.TrimSuffix(statedDefault, "."), ok
}

// formatDefault writes v as the YAML file would.
func formatDefault(v reflect.Value) string {
	if v.IsZero() && v.Kind() != reflect.Bool && v.Kind() != reflect.Int || v.Kind() == reflect.Slice && v.Len() == 0 {
		return "none"
	}
	switch value := reflect.Indirect(v).Interface().(type) {
	case time.Duration:
		return code(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value.String()))
	case []string:
		return code("[" + strings.Join(value, ", ") + "]")
	default:
		return code(fmt.Sprint(value))
	}
}

// fieldComments returns the comment of each struct's fields in dir, by TYPE.FIELD.
func fieldComments(dir string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						comments[spec.Name.Name+"."+name.Name] = field.Doc.Text()
					}
				}
			}
		}
	}
	return comments, nil
}
