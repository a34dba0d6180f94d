package forge

import "context"

// An Asker is a [Guard] that can have an operator approve what a rule forbids.
type Asker interface {
	// PostponeApproval makes Push and API return nil for a request that lacks only approval. The gate must
	// call ask after its own checks and before it sends anything, so that nobody is asked about what it refuses.
	// An approval is good only at the forge whose URL is site.
	PostponeApproval(site string) (ask func(context.Context) error)
}

// PostponeApproval calls that method of a guard that has it. With any other, ask does nothing.
func PostponeApproval(guard Guard, f *Forge) (ask func(context.Context) error) {
	if asker, ok := guard.(Asker); ok {
		return asker.PostponeApproval(f.URL.String())
	}
	return func(context.Context) error { return nil }
}
