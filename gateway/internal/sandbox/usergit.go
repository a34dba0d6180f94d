package sandbox

import (
	"context"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/usergit"
	"github.com/sandgate/sandgate/internal/wire"
)

// userGit reads the user's git settings for a new runner, and logs what comes in. It returns nil
// unless the sandbox is local and isolated: any other has the settings of its own user.
func (s *Sandbox) userGit(ctx context.Context, spec *Spec) *wire.UserGit {
	if spec.Local == nil || spec.Local.Unconfined {
		return nil
	}
	writable := append([]string{spec.WorkingDir}, spec.Writable...)
	for _, other := range spec.Config.Sandboxes {
		if other.Local != nil && !other.Local.Unconfined {
			writable = append(append(writable, other.WorkingDir), other.Writable...)
		}
	}
	found := usergit.Read(ctx, usergit.Options{
		Workspace: spec.WorkingDir, Writable: writable, OwnName: spec.Git.Name != "", OwnEmail: spec.Git.Email != "",
	})
	if len(found.Taken)+len(found.Withheld) > 0 {
		s.Log.Info("sandbox has your git settings", "brought_in", strings.Join(found.Taken, " "), "left_out", strings.Join(found.Withheld, " "))
	}
	return &found.UserGit
}
