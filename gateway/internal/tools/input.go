package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sandgate/sandgate/internal/fault"
)

// withMeta goes into every tool's input: some MCP clients put _meta among the arguments.
type withMeta struct {
	Meta json.RawMessage `json:"_meta,omitempty"`
}

// decodeInput refuses a field that T lacks, since its sender expects it to have an effect.
// A tool passes its error to [call.Caller.Fail], so that it is recorded.
func decodeInput[T any](input json.RawMessage) (T, error) {
	var value T
	if !utf8.Valid(input) {
		return value, fault.New(fault.BadInput, "the input is not UTF-8, as JSON must be: send other bytes to the files route")
	}
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	if err == nil {
		if _, after := decoder.Token(); errors.Is(after, io.EOF) {
			return value, nil
		}
		err = errors.New("text follows the object")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := cmp.Or(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "the input")
		return value, fault.New(fault.BadInput, "%s has %.40s where it needs %s", name, "a JSON "+wrong.Value, kindOf(wrong.Type))
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return value, fault.New(fault.BadInput, "there is no field %.80s; the fields are %s", field, strings.Join(inputSchema[T]().PropertyOrder, ", "))
	}
	return value, fault.New(fault.BadInput, "the input is not one JSON object: %v", err)
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Uint16:
		return "a whole number from 0 to 65535"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}

// inputSchema lists the fields of T that have a description. Each has one plain
// type, which is all that some model services take.
func inputSchema[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err) // T is one of this package's own types.
	}
	schema.AdditionalProperties = nil
	for name, field := range schema.Properties {
		if field.Description == "" {
			delete(schema.Properties, name)
		} else if n := len(field.Types); n > 0 {
			field.Type, field.Types = field.Types[n-1], nil
		}
	}
	schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool { return schema.Properties[name] == nil })
	return schema
}

func schemaOf[T any]() json.RawMessage { return encodeSchema(inputSchema[T]()) }

func encodeSchema(schema *jsonschema.Schema) json.RawMessage {
	encoded, err := json.Marshal(schema)
	if err != nil {
		panic(err) // It describes one of this package's own types.
	}
	return encoded
}
