package tools

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sandgate/sandgate/internal/fault"
)

// outputSchema allows each of results, and the reply to a failed call, since
// some MCP clients check an error against the schema too.
func outputSchema(results []Result) json.RawMessage {
	schema := &jsonschema.Schema{Type: "object"}
	for _, result := range results {
		schema.AnyOf = append(schema.AnyOf, replySchema(reflect.TypeOf(result)))
	}
	failure := replySchema(reflect.TypeFor[fault.Reply]())
	failure.Description = "The call was refused or failed."
	schema.AnyOf = append(schema.AnyOf, failure)
	return encodeSchema(schema)
}

// replySchema allows unknown properties, since a client may keep the schema across an upgrade of the gateway.
func replySchema(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte](): {Type: "string", ContentEncoding: "base64"},
	}})
	if err != nil {
		panic(err) // t is a plain struct.
	}
	schema.AdditionalProperties = nil
	return schema
}
