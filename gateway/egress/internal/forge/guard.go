package forge

import (
	"time"

	"github.com/sandgate/sandgate/policy"
)

// A Guard judges by one sandbox's policy and lock, as they stand at each call.
// Its errors are *fault.Error values that the sandbox may read.
type Guard interface {
	// Begin returns the guard of one request, which joins its decision to its end.
	Begin() Guard
	// Push and API record their decision before they return.
	Push(policy.Push) error
	API(policy.APIRequest) error
	// Report records what a gate refused by itself, or how a request ended.
	Report(Event)
}

// An Event is something that a sandbox asked of the network.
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
