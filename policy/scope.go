package policy

import (
	"cmp"
	"path"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// Scope identifies the client and the sandbox of a request.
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

func (s *Set) sandbox(sc Scope) *program.Sandbox {
	clean := func(dir string) string {
		if dir == "" {
			return ""
		}
		return path.Clean(dir)
	}
	return &program.Sandbox{
		// A placeholder for an unknown home directory lets the guardrails still protect ~.
		Workspace: clean(sc.Workspace), Home: clean(cmp.Or(sc.Home, "/home/~")), TempDir: clean(sc.TempDir),
		ProtectedBranches: s.protected, AllowSecretFiles: s.secrets, SpawnCheck: sc.SpawnCheck,
	}
}
