package policy

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/rules"
)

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

func verdict(d rules.Decision, command string) Verdict {
	const limit = 300
	if len(command) > limit {
		command = strings.ToValidUTF8(command[:limit], "") + "…"
	}
	return Verdict{Allowed: d.Allowed, Rule: d.Rule, Reason: d.Reason, Command: command}
}
