package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/lock"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// Status describes a sandbox.
type Status struct {
	Name    string `json:"name"`
	Backend string `json:"backend"`
	// WorkingDir is empty for a container that sets its own and has not been reached.
	WorkingDir string         `json:"working_dir"`
	Lock       lock.LockState `json:"lock"`
	// State is ready, connecting, stopped or down. Error says why it is down.
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	// Protections is nil unless the sandbox is ready.
	Protections *Protections `json:"protections,omitempty"`
	// Owner is the client that created or registered the sandbox.
	Owner string `json:"owner,omitempty"`
	// The rest are for a sandbox from a template. Size is nil until it is measured against a limit.
	Template string          `json:"template,omitempty"`
	LastUsed time.Time       `json:"last_used,omitzero"`
	Size     *provision.Size `json:"size,omitempty"`
}

// Status describes the sandbox, without waiting for it.
func (s *Sandbox) Status() Status {
	spec := s.Spec()
	state, runner, err := s.Link.State()
	if spec.Unusable != nil {
		state, err = link.Down, spec.Unusable
	}
	status := Status{
		Name: s.Name, Backend: spec.backend.kind, WorkingDir: spec.WorkingDir, Lock: s.Lock.State(), State: string(state),
		Owner: s.Origin.Owner, Template: s.Origin.Template,
	}
	if err != nil {
		status.Error = s.Masker().Text(err.Error())
	}
	if runner != nil {
		status.WorkingDir, status.Protections = runner.Info.WorkingDir, spec.Protections(runner.Info)
	}
	if lastUsed, size := s.usage(); spec.Provisioner != nil {
		if status.LastUsed = lastUsed; size.Limit > 0 {
			status.Size = &size
		}
	}
	return status
}

// Protections says what restricts a sandbox's processes, beyond the check of each script.
type Protections struct {
	// SpawnCheck is active, off or unavailable. SpawnCheckError says why it is unavailable.
	SpawnCheck      string `json:"spawn_check"`
	SpawnCheckError string `json:"spawn_check_error,omitempty"`
	// WriteConfinement is set where the kernel holds writes to the writable directories.
	WriteConfinement bool `json:"write_confinement"`
	// Isolation is what keeps a local sandbox from the rest of its machine.
	Isolation string `json:"isolation,omitempty"`
}

// Protections returns those that a runner reported in info.
func (spec *Spec) Protections(info wire.Info) *Protections {
	p := &Protections{SpawnCheck: "active", WriteConfinement: info.WriteConfinement, Isolation: fmt.Sprintf("%.100s", info.Isolation)}
	switch {
	case spec.SpawnCheck == config.SpawnCheckOff:
		p.SpawnCheck = "off"
	case !info.SpawnCheck:
		p.SpawnCheck, p.SpawnCheckError = "unavailable", fmt.Sprintf("%.300s", cmp.Or(info.NoSpawnCheck, "the runner gave no reason"))
	}
	return p
}

// A Container is a sandbox as a Docker client sees it.
type Container struct {
	Status
	// ID follows from the sandbox's name. It is never the real container's,
	// which several sandboxes may share.
	ID string
	// User is who commands run as, or empty until that is known.
	User string
	// RealName, RealID and Image are those of the container behind a Docker
	// sandbox, as far as they are known.
	RealName, RealID, Image string
}

// Container describes the sandbox for a Docker client, without waiting for it.
func (s *Sandbox) Container() Container {
	spec, sum := s.Spec(), sha256.Sum256([]byte("sandgate sandbox "+s.Name))
	c := Container{Status: s.Status(), ID: hex.EncodeToString(sum[:])}
	if _, runner, _ := s.Link.State(); runner != nil {
		c.User = fmt.Sprintf("%d:%d", runner.Info.UID, runner.Info.GID)
	}
	if d := spec.Docker; d != nil {
		c.User, c.RealName = cmp.Or(d.User, c.User), strings.TrimPrefix(d.Container, "/")
		if known := spec.backend.container.Load(); known != nil {
			c.RealName, c.RealID, c.Image = known.Name, known.ID, known.Image
		}
	}
	return c
}

// Inspect is Container, but first asks the engine about a container that is not
// connected, since that may have been replaced.
func (s *Sandbox) Inspect(ctx context.Context) Container {
	if state, _, _ := s.Link.State(); state != link.Ready && s.Spec().Provisioner == nil {
		_, _ = s.Spec().backend.inspect(ctx) // What was last known stands, and a command will report the cause.
	}
	return s.Container()
}
