package egress

import (
	"context"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/gitgate"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
)

// A RemoteBranch is a branch as its forge has it.
type RemoteBranch struct {
	// Forge is the forge's URL, and Head is the branch's commit.
	Forge, Head string
	IsDefault   bool
}

// FindBranch asks the one of forges that lists repository about a branch. Its errors are for an operator, not for a sandbox.
func FindBranch(ctx context.Context, forges []config.Forge, repository, name string) (RemoteBranch, error) {
	var found *forge.Forge
	for _, settings := range forges {
		f, err := forge.New(settings)
		switch {
		case err != nil:
			return RemoteBranch{}, err
		case forge.Find([]*forge.Forge{f}, repository) == nil:
		case found == nil:
			found = f
		case found.URL.String() != f.URL.String():
			return RemoteBranch{}, fault.New(fault.BadInput, "both %s and %s list %.200q: name the forge", found.URL, f.URL, repository)
		}
	}
	if found == nil {
		return RemoteBranch{}, fault.New(fault.NotFound, "no forge of this sandbox lists %.200q under its repositories", repository)
	}
	head, isDefault, err := gitgate.BranchHead(ctx, found, repository, name)
	return RemoteBranch{Forge: found.URL.String(), Head: head, IsDefault: isDefault}, err
}
