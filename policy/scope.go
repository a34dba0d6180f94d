package policy

import (
	"cmp"
	"path"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// Scope says who asks, and where.
type Scope struct {
	Client, Sandbox, Tool string
	Locked                bool
	// Workspace, Home and TempDir are directories in the sandbox, or empty where
	// they are not known. TempDir is the sandbox's private $TMPDIR.
	Workspace, Home, TempDir string
	// SpawnCheck is set when each program will be judged again as it starts.
	SpawnCheck bool
}

func (sc Scope) facts() *fact.Scope {
	return &fact.Scope{Client: sc.Client, Sandbox: sc.Sandbox, Tool: sc.Tool, Locked: sc.Locked, SpawnCheck: sc.SpawnCheck}
}

func (s *Set) site(sc Scope) *program.Site {
	clean := func(dir string) string {
		if dir == "" {
			return ""
		}
		return path.Clean(dir)
	}
	return &program.Site{
		// Guardrails know ~ even where its path is not known.
		Workspace: clean(sc.Workspace), Home: clean(cmp.Or(sc.Home, "/home/~")), TempDir: clean(sc.TempDir),
		ProtectedBranches: s.protected, AllowSecretFiles: s.secrets, SpawnCheck: sc.SpawnCheck,
	}
}
