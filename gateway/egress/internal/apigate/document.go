package apigate

import (
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/parser"
)

const maxTokens = 10_000

// A document is the one operation that a GraphQL request runs.
type document struct {
	operation *ast.OperationDefinition
	// fragments are those that the operation reaches.
	fragments ast.FragmentDefinitionList
	variables object
}

// readDocument parses a GraphQL request and keeps only the operation that it selects.
func readDocument(body []byte) (*document, error) {
	fields, _, err := normalizeJSON(body)
	if err != nil {
		return nil, err
	}
	for key := range fields {
		if !inList("query variables operationName", key) {
			return nil, refuse(ruleUnreadable, "A GraphQL request has only query, variables and operationName, not %q.", key)
		}
	}
	text, _ := fields["query"].(string)
	name, named := fields["operationName"].(string)
	variables, given := fields["variables"].(object)
	if text == "" || !named && fields["operationName"] != nil || !given && fields["variables"] != nil {
		return nil, refuse(ruleUnreadable, "In a GraphQL request, query and operationName are strings and variables is an object.")
	}
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Name: "query", Input: text}, maxTokens)
	if err != nil {
		return nil, refuse(ruleUnreadable, "The GraphQL document cannot be parsed: %v.", err)
	}
	d := &document{operation: parsed.Operations.ForName(name), variables: variables}
	if d.operation == nil {
		return nil, refuse(ruleUnreadable, "operationName must name one of the document's operations.")
	}
	if err := d.collectFragments(d.operation.SelectionSet, parsed.Fragments); err != nil {
		return nil, err
	}
	return d, checkUnique(d.operation.VariableDefinitions, func(v *ast.VariableDefinition) string { return v.Variable })
}

// collectFragments adds the fragments that set uses to d. It refuses an
// argument that is given twice, because servers disagree on which value wins.
func (d *document) collectFragments(set ast.SelectionSet, defined ast.FragmentDefinitionList) (err error) {
	for _, selection := range set {
		var inner ast.SelectionSet
		switch s := selection.(type) {
		case *ast.Field:
			inner, err = s.SelectionSet, checkUnique(s.Arguments, func(a *ast.Argument) string { return a.Name })
		case *ast.InlineFragment:
			inner = s.SelectionSet
		case *ast.FragmentSpread:
			fragment := defined.ForName(s.Name)
			if fragment == nil {
				return refuse(ruleUnreadable, "The fragment %s is not defined.", s.Name)
			}
			if d.fragments.ForName(s.Name) == nil {
				d.fragments, inner = append(d.fragments, fragment), fragment.SelectionSet
			}
		}
		if err == nil {
			err = d.collectFragments(inner, defined)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkUnique[T any](items []T, name func(T) string) error {
	seen := map[string]bool{}
	for _, item := range items {
		if seen[name(item)] {
			return refuse(ruleUnreadable, "The GraphQL document gives %s twice.", name(item))
		}
		seen[name(item)] = true
	}
	return nil
}

// body encodes the request again from its syntax tree. That way the forge never sees
// a comment, block string or escape that it might parse differently from the gate.
func (d *document) body() ([]byte, error) {
	var text strings.Builder
	formatter.NewFormatter(&text, formatter.WithIndent(""), formatter.WithCompacted(), formatter.WithoutDescription()).
		FormatQueryDocument(&ast.QueryDocument{Operations: ast.OperationList{d.operation}, Fragments: d.fragments})
	fields := object{"query": text.String()}
	if d.variables != nil {
		fields["variables"] = d.variables
	}
	return encode(fields)
}

// fields returns the top-level fields of set, including those of its fragments.
func (d *document) fields(set ast.SelectionSet) (found []*ast.Field) {
	spread := map[string]bool{}
	for sets := []ast.SelectionSet{set}; len(sets) > 0; sets = sets[1:] {
		for _, selection := range sets[0] {
			switch s := selection.(type) {
			case *ast.Field:
				found = append(found, s)
			case *ast.InlineFragment:
				sets = append(sets, s.SelectionSet)
			case *ast.FragmentSpread:
				if !spread[s.Name] {
					spread[s.Name] = true
					sets = append(sets, d.fragments.ForName(s.Name).SelectionSet)
				}
			}
		}
	}
	return found
}

// walk calls visit for every field and its parent, which is nil for a top-level field.
func (d *document) walk(visit func(field, parent *ast.Field) error) error {
	seen := map[*ast.Field]bool{}
	for parents := []*ast.Field{nil}; len(parents) > 0; parents = parents[1:] {
		set := d.operation.SelectionSet
		if parents[0] != nil {
			set = parents[0].SelectionSet
		}
		for _, field := range d.fields(set) {
			if err := visit(field, parents[0]); err != nil {
				return err
			}
			if !seen[field] && len(field.SelectionSet) > 0 {
				seen[field] = true
				parents = append(parents, field)
			}
		}
	}
	return nil
}

// argument returns the value of a field's argument, or nil if it has none.
func (d *document) argument(field *ast.Field, name string) any {
	if argument := field.Arguments.ForName(name); argument != nil {
		return d.value(argument.Value)
	}
	return nil
}

// value converts a string, enum, object or variable to its JSON form. It
// returns nil for any other literal, and for an object with a duplicate key.
func (d *document) value(v *ast.Value) any {
	switch v.Kind {
	case ast.StringValue, ast.BlockValue, ast.EnumValue:
		return v.Raw
	case ast.Variable:
		if given, ok := d.variables[v.Raw]; ok {
			return given
		}
		if defined := d.operation.VariableDefinitions.ForName(v.Raw); defined != nil && defined.DefaultValue != nil {
			return d.value(defined.DefaultValue) // the grammar allows no variable here
		}
	case ast.ObjectValue:
		fields := object{}
		for _, child := range v.Children {
			fields[child.Name] = d.value(child.Value)
		}
		if len(fields) == len(v.Children) {
			return fields
		}
	}
	return nil
}
