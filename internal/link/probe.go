package link

import (
	"context"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// Probe has the runner look for what weakens the lock. It changes nothing.
func (r *Runner) Probe(ctx context.Context) (wire.Probe, error) {
	result, err := r.ask(ctx, wire.Request{Probe: true}, nil)
	if err != nil {
		return wire.Probe{}, err
	}
	if result.Probe == nil {
		return wire.Probe{}, fault.New(fault.Unreachable, "the runner of sandbox %s did not say what it found", r.sandbox)
	}
	return *result.Probe, nil
}
