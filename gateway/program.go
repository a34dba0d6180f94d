package gateway

import (
	"context"
	"errors"

	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/internal/audit"
)

// DoorRun is the door of the program that sandgate run starts.
const DoorRun Door = "run"

// RunProgram runs p.Argv as the sandbox's main program, such as an agent, with no time limit.
// If ctx ends first, so does the program, with all that it started.
func (a *Access) RunProgram(ctx context.Context, p Process) (Exit, error) {
	return a.tools().RunProgram(ctx, p)
}

// Follow passes visit this gateway's lines of the record, in order, until the gateway is
// closed. It is for the gateway's owner. complete is false if visit fell behind and missed some.
func (g *Gateway) Follow(visit func(audit.Entry)) (complete bool) {
	complete = true
	for seq := uint64(0); ; {
		entries, err := g.events.After(context.Background(), seq)
		if errors.Is(err, events.ErrBehind) {
			complete = false
			seq, _ = g.events.Span()
		} else if err != nil {
			return complete
		}
		for _, e := range entries {
			visit(e)
			seq = e.Seq
		}
	}
}
