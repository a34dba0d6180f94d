package rules

import (
	"reflect"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// An attribute is a tagged field of a fact or of the scope.
type attribute struct {
	name    types.String
	index   []int
	kind    reflect.Kind
	ofScope bool
}

// attributesOf lists the context attributes that come with f.
func attributesOf(f fact.Fact) []attribute {
	var all []attribute
	for i, t := range []reflect.Type{reflect.TypeFor[fact.Scope](), reflect.TypeOf(f)} {
		for _, field := range reflect.VisibleFields(t) {
			if name := field.Tag.Get("cedar"); name != "" {
				all = append(all, attribute{types.String(name), field.Index, field.Type.Kind(), i == 0})
			}
		}
	}
	return all
}

func contextType(attributes []attribute) resolved.RecordType {
	context := resolved.RecordType{}
	for _, a := range attributes {
		var t resolved.IsType = resolved.StringType{}
		switch a.kind {
		case reflect.Bool:
			t = resolved.BoolType{}
		case reflect.Int:
			t = resolved.LongType{}
		case reflect.Slice:
			t = resolved.SetType{Element: t}
		}
		context[a.name] = resolved.Attribute{Type: t}
	}
	return context
}

func contextRecord(attributes []attribute, scope *fact.Scope, f fact.Fact) types.Record {
	if len(attributes) == 0 {
		return types.Record{}
	}
	values := make(types.RecordMap, len(attributes))
	for _, a := range attributes {
		owner := reflect.ValueOf(f)
		if a.ofScope {
			owner = reflect.ValueOf(scope).Elem()
		}
		values[a.name] = cedarValue(owner.FieldByIndex(a.index))
	}
	return types.NewRecord(values)
}

func cedarValue(v reflect.Value) types.Value {
	switch v.Kind() {
	case reflect.Bool:
		return types.Boolean(v.Bool())
	case reflect.Int:
		return types.Long(v.Int())
	case reflect.Slice:
		items := make([]types.Value, v.Len())
		for i := range items {
			items[i] = cedarValue(v.Index(i))
		}
		return types.NewSet(items...)
	default:
		return types.String(v.String())
	}
}
