package forge

import "context"

// An Asker is a [Guard] that can have an operator approve what a rule forbids.
type Asker interface {
	// PostponeApproval makes Push and API return nil for a request that lacks only approval. The gate must
	// call ask after its own checks and before it sends anything, so that nobody is asked about what it refuses.
	PostponeApproval() (ask func(context.Context) error)
}

// PostponeApproval calls that method of a guard that has it. With any other, ask does nothing.
func PostponeApproval(guard Guard) (ask func(context.Context) error) {
	if asker, ok := guard.(Asker); ok {
		return asker.PostponeApproval()
	}
	return func(context.Context) error { return nil }
}
