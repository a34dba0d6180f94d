package gateway

import (
	"context"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/fault"
)

type (
	// A Trial is a command to be judged and not run.
	Trial = tools.Trial
	// A Judgment is what a sandbox's policy says of one.
	Judgment = tools.Judgment
	// A Ruling is a verdict with the rule that gave it.
	Ruling = tools.Ruling
)

// Try judges a command as the sandbox now would, if the caller is an operator. Nothing runs, and nobody is
// asked for approval. It starts a stopped sandbox, since rules depend on its directories and files.
func (a *Access) Try(ctx context.Context, trial Trial) (Judgment, error) {
	return a.tools().Try(ctx, trial, func(client string) error {
		if _, err := a.caller.gateway.clients.Load().ByName(client); err != nil {
			return fault.New(fault.BadInput, "there is no client %.80q", client)
		}
		return nil
	})
}
