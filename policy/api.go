package policy

import (
	"github.com/sandgate/sandgate/policy/internal/forge"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/rules"
)

// An APIRequest is one call of a forge's API, as read from the wire.
type APIRequest struct {
	Method string
	// URL is the path and the query, still escaped.
	URL string
	// Body is not compressed.
	Body []byte
}

// API judges a request to a forge's API. It denies one whose effect cannot be determined.
func (s *Set) API(sc Scope, r APIRequest) Verdict {
	request := forge.Request{Method: program.Word(r.Method), URL: program.Word(r.URL), Body: program.Word(r.Body)}
	facts, understood := request.Facts(s.sandbox(sc))
	d := s.rules.Decide(sc.facts(), facts...)
	if d.Allowed && !understood {
		d = rules.Decision{Rule: "parse_error", Reason: "What this request does cannot be told. Send one GraphQL document, in the query field of a JSON object."}
	}
	return verdict(d, r.Method+" "+r.URL)
}
