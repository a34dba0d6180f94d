package egress

import (
	"context"
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/gateway/egress/internal/pulls"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// Forges asks a sandbox's forges about pull requests, for an operator. It records nothing.
type Forges struct {
	all   []*forge.Forge
	guard Guard
}

// OpenForges reads the forges' tokens and certificates. Close the result after use.
func OpenForges(settings []config.Forge, guard Guard) (*Forges, error) {
	fs := &Forges{guard: guard}
	for _, s := range settings {
		f, err := forge.New(s)
		if err != nil {
			return nil, err
		}
		fs.all = append(fs.all, f)
	}
	return fs, nil
}

// PullRequest says how the pull request of a branch stands, or returns nil if there is none.
func (fs *Forges) PullRequest(ctx context.Context, forgeURL, repository, branch string) (*wire.PullStatus, error) {
	for _, f := range fs.all {
		if strings.TrimSuffix(f.URL.String(), "/") == forgeURL && forge.Find([]*forge.Forge{f}, repository) != nil {
			return pulls.Status(ctx, fs.guard.Begin(), f, repository, branch)
		}
	}
	return nil, fault.New(fault.NotFound, "no forge of this sandbox lists %.200q any more", repository)
}

// Close drops the connections to the forges.
func (fs *Forges) Close() {
	for _, f := range fs.all {
		(&http.Client{Transport: f.Transport}).CloseIdleConnections()
	}
}
