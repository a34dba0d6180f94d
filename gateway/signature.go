package gateway

import (
	"encoding/json"
	"reflect"
)

// A Signature is what one tool takes and gives, in any sandbox.
type Signature struct {
	// Alias, if it is set, is another name that the tool answers to.
	Name, Alias string
	InputSchema json.RawMessage
	// Results are the types that [Access.Call] may return for it.
	Results []reflect.Type
	// Streams is set if [Access.Stream] takes it.
	Streams bool
}

// Signatures describes every tool.
func Signatures() (all []Signature) {
	for _, t := range tools() {
		s := Signature{Name: t.name, Alias: t.alias, InputSchema: t.schema(), Streams: t.stream != nil}
		for _, result := range t.results {
			s.Results = append(s.Results, reflect.TypeOf(result))
		}
		all = append(all, s)
	}
	return all
}
