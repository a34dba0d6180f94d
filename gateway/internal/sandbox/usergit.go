package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/usergit"
	"github.com/sandgate/sandgate/internal/wire"
)

// userGit reads the user's git settings for a new runner, and logs what comes in. It returns nil
// for a sandbox that has the home of its account, and so that account's settings.
func (s *Sandbox) userGit(ctx context.Context, spec *Spec) *wire.UserGit {
	switch {
	case spec.Local == nil && spec.Config.Run:
		return userIdentity(ctx, spec.Config.Project)
	case spec.Local == nil, spec.Local.Unconfined && !spec.Config.Run:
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

// userIdentity returns the user's name and address alone, since other settings may not fit another machine.
func userIdentity(ctx context.Context, project string) *wire.UserGit {
	found := usergit.Read(ctx, usergit.Options{Workspace: project, Writable: []string{project}})
	return &wire.UserGit{Settings: slices.DeleteFunc(found.Settings, func(e wire.GitConfigEntry) bool {
		return e.Key != "user.name" && e.Key != "user.email"
	})}
}
