package pulls

import (
	"context"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// Status says how the pull request of a branch stands, or returns nil if there is none, as on
// GitLab. It is for an operator, so the policy does not judge it, and nothing is recorded.
func Status(ctx context.Context, guard forge.Guard, f *forge.Forge, repository, branch string) (*wire.PullStatus, error) {
	if f.Kind() == config.GitLab {
		return nil, nil
	}
	r, err := newRepository(guard, f, repository)
	if err != nil {
		return nil, err
	}
	number, err := r.client.Find(ctx, branch)
	if err != nil || number == 0 {
		return nil, err
	}
	status, err := r.status(ctx, number)
	if err != nil {
		return nil, err
	}
	return &status, nil
}
