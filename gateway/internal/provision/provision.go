// Package provision is the interface through which the gateway creates and
// removes sandboxes on demand. Each implementation is a package below this one.
package provision

import (
	"context"
	"errors"

	"github.com/docker/go-units"

	"github.com/sandgate/sandgate/internal/config"
)

// ErrExists is wrapped by the error of a Create whose name is already in use.
var ErrExists = errors.New("the name is taken")

// ErrHostName is wrapped by the error of a Create or Start that would give a sandbox the name of another host.
var ErrHostName = errors.New("another container has that name")

// A Provisioner keeps the sandboxes that one gateway creates from one template,
// and touches no others. Calls for different names may run at once, but the
// caller must not overlap two calls for one name.
//
// A warm pool creates its sandboxes with random names, such as warm.k3x7, and an empty
// owner. To the provisioner they keep those names when a client takes them.
type Provisioner interface {
	// Settings says how to reach the named sandbox. It does no I/O, and the sandbox need not exist yet.
	Settings(name string) config.Sandbox
	// Create returns once a new sandbox runs, or else leaves none behind. It stores owner
	// for List. progress, unless nil, gets a line for each slow step, on the calling goroutine.
	Create(ctx context.Context, name, owner string, progress func(string)) error
	// Start makes sure that an existing sandbox runs, with the workspace that it had.
	// fresh reports that it was not running, so that its earlier processes are gone.
	Start(ctx context.Context, name string) (fresh bool, err error)
	// Stop ends a sandbox's processes and keeps its workspace. One that is stopped or missing is no error.
	Stop(ctx context.Context, name string) error
	// Remove deletes a sandbox and its workspace. One that is missing is no error.
	Remove(ctx context.Context, name string) error
	// List returns the sandboxes, running or not, in order of name.
	List(ctx context.Context) ([]Instance, error)
	// Sizes measures the workspaces by name, and leaves out those that it cannot. It may be slow.
	Sizes(ctx context.Context) (map[string]Size, error)
	// Close releases the provisioner's connections. Its sandboxes go on running.
	Close() error
}

// An Aliaser is a Provisioner whose sandboxes answer to their names on a network.
type Aliaser interface {
	// SetAlias has Start make the named sandbox answer to alias instead.
	// It does no I/O, and is called before any other method.
	SetAlias(name, alias string)
}

// An Instance is a sandbox that a Provisioner has created.
type Instance struct {
	Name, Owner string
	Running     bool
}

// Size is how much a workspace held when it was last measured.
type Size struct {
	Bytes int64 `json:"bytes"`
	// Limit is 0 if there is none.
	Limit int64 `json:"limit"`
	// Enforced is set where a write past the limit fails.
	Enforced bool `json:"enforced"`
	// Over is set if there is a limit and Bytes is above it.
	Over bool `json:"over"`
}

func (s Size) String() string {
	return units.BytesSize(float64(s.Bytes)) + " of " + units.BytesSize(float64(s.Limit))
}
