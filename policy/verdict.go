package policy

import (
	"cmp"
	"path"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/rules"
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

// A Verdict is the answer to one request.
type Verdict struct {
	Allowed bool
	// Rule is the id of the rule that decided, Reason says why and what to do
	// instead, and Command shows the part of the request that it applied to.
	Rule, Reason, Command string
	// NeedsStdin is set, and Allowed is not, when nothing so far is denied but
	// the script runs its pending stdin as shell code. Read that and ask again.
	NeedsStdin bool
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

func verdict(d rules.Decision, command string) Verdict {
	const limit = 300
	if len(command) > limit {
		command = strings.ToValidUTF8(command[:limit], "") + "…"
	}
	return Verdict{Allowed: d.Allowed, Rule: d.Rule, Reason: d.Reason, Command: command}
}
