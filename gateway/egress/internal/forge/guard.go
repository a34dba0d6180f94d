package forge

import (
	"time"

	"github.com/sandgate/sandgate/policy"
)

// A Guard checks requests against one sandbox's current policy and lock state.
// Its errors are *fault.Error values that are safe to show to the sandbox.
type Guard interface {
	// Begin returns a Guard for one request, so that its decision and outcome are linked in the record.
	Begin() Guard
	// Push and API record their decision before they return.
	Push(policy.Push) error
	API(policy.APIRequest) error
	// Report records a refusal by the gate itself, or the outcome of a request.
	Report(Event)
}

// An Event describes one network request from a sandbox.
type Event struct {
	// Kind is push, fetch, api or host.
	Kind string
	// What is the repository, the method and path, or the host. It holds no body.
	What string
	// Rule and Reason are set if the gate refused.
	Rule, Reason string
	// Status is the HTTP status from upstream, or 0.
	Status   int
	Duration time.Duration
}
