package e2e

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
)

// A jsonObject is a part of an answer of GitHub's.
type jsonObject = map[string]any

// githubSchemas are GitHub's published ones, as scripts/github-schemas cuts them down.
type githubSchemas struct {
	rest    *openapi3.T
	graphQL *ast.Schema
}

var loadGitHubSchemas = sync.OnceValues(func() (s githubSchemas, err error) {
	var texts [2][]byte
	for i, name := range []string{"openapi.json", "schema.graphql"} {
		file, err := os.Open("testdata/github/" + name + ".gz")
		if err != nil {
			return s, err
		}
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			return s, err
		}
		if texts[i], err = io.ReadAll(unzipped); err != nil {
			return s, err
		}
	}
	if s.rest, err = openapi3.NewLoader().LoadFromData(texts[0]); err != nil {
		return s, err
	}
	s.graphQL, err = gqlparser.LoadSchema(&ast.Source{Input: string(texts[1])})
	return s, err
})

// conform adds to value the fields that schema requires, and validates the result. A field
// that the schema does not have is an error, so the stand-in cannot make a name up.
func conform(schema *openapi3.Schema, value any) (any, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var plain any
	if err := json.Unmarshal(text, &plain); err != nil {
		return nil, err
	}
	if plain, err = complete(schema, plain); err != nil {
		return nil, err
	}
	return plain, schema.VisitJSON(plain)
}

func complete(schema *openapi3.Schema, value any) (_ any, err error) {
	for _, choice := range append(schema.AnyOf[:len(schema.AnyOf):len(schema.AnyOf)], schema.OneOf...) {
		if whole, err := conform(choice.Value, value); err == nil {
			return whole, nil
		}
	}
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = complete(schema.Items.Value, value[i]); err != nil {
				return nil, err
			}
		}
	case jsonObject:
		for _, name := range schema.Required {
			if _, given := value[name]; !given && schema.Properties[name] != nil {
				value[name] = placeholder(schema.Properties[name].Value)
			}
		}
		for name := range value {
			if schema.Properties[name] == nil {
				return nil, fmt.Errorf("the schema %q has no field %s", schema.Title, name)
			}
			if value[name], err = complete(schema.Properties[name].Value, value[name]); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

func placeholder(schema *openapi3.Schema) any {
	switch {
	case schema.Nullable:
		return nil
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Format == "date-time":
		return "2020-01-01T00:00:00Z"
	case schema.Type.Is("string"):
		return "https://forge.example/unused"
	case schema.Type.Is("integer"), schema.Type.Is("number"):
		return 1.0
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("array"):
		return []any{}
	}
	return jsonObject{}
}

// resolve answers a validated selection from node. A field that node lacks
// is empty, and a value of the wrong type is an error.
func (s githubSchemas) resolve(answer, node jsonObject, set ast.SelectionSet) (err error) {
	for _, selection := range set {
		switch part := selection.(type) {
		case *ast.Field:
			answer[part.Alias], err = s.resolveField(part, part.Definition.Type, node[part.Name])
		case *ast.FragmentSpread:
			err = s.resolve(answer, node, part.Definition.SelectionSet)
		case *ast.InlineFragment:
			for _, possible := range s.graphQL.PossibleTypes[part.TypeCondition] {
				if possible.Name == node["__typename"] {
					err = s.resolve(answer, node, part.SelectionSet)
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s githubSchemas) resolveField(field *ast.Field, kind *ast.Type, value any) (any, error) {
	definition := s.graphQL.Types[kind.Name()]
	switch node, _ := value.(jsonObject); {
	case value == nil && !kind.NonNull:
		return nil, nil
	case kind.Elem != nil && value == nil:
		return []any{}, nil
	case kind.Elem != nil:
		item, err := s.resolveField(field, kind.Elem, value) // The stand-in's lists have one item.
		return []any{item}, err
	case len(field.SelectionSet) > 0:
		answer := jsonObject{}
		return answer, s.resolve(answer, node, field.SelectionSet)
	case definition.Kind == ast.Enum && definition.EnumValues.ForName(fmt.Sprint(value)) == nil:
		return nil, fmt.Errorf("%s: %v is not a %s", field.Name, value, kind)
	}
	empty := jsonObject{"Int": 0, "Boolean": false}[kind.Name()]
	if empty == nil {
		empty = ""
	}
	if value == nil {
		return empty, nil
	} else if fmt.Sprintf("%T", value) != fmt.Sprintf("%T", empty) {
		return nil, fmt.Errorf("%s: %v is not a %s", field.Name, value, kind)
	}
	return value, nil
}
