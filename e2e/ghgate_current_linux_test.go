package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// serveCurrentGH is serveGH in a container where a current gh takes the place of Debian's.
func serveCurrentGH(t *testing.T, url string) ghSandbox {
	flags := append(rig.Toolchains(), "-v", tool(t, "gh")+":/usr/bin/gh:ro")
	return serveGH(t, inContainer(t, rig.Tools, flags...), url)
}

func TestCurrentGH(t *testing.T) {
	t.Parallel()
	s := serveCurrentGH(t, "https://github.com")
	checkEverydayCommands(t, s)
	for command, want := range map[string]string{
		"create --title Fault --body Text --type Bug --parent 2 --blocked-by 2": "addBlockedBy addSubIssue createIssue updateIssueIssueType",
		"edit 2 --remove-sub-issue 5 --remove-blocked-by 5":                     "removeBlockedBy removeSubIssue",
	} {
		s.unseen(t, "gh issue "+command).ok(t)
		writes := strings.Fields(s.api.written())
		slices.Sort(writes) // gh sends them at the same time
		equal(t, "what "+command+" wrote", strings.Join(writes, " "), want)
	}
}

// For a host below ghe.com, a current gh asks api.HOST, with no /api/v3 in the path.
func TestCurrentGHWithDataResidency(t *testing.T) {
	t.Parallel()
	s := serveCurrentGH(t, "https://acme.ghe.com")
	contains(t, "a REST read", s.unseen(t, "GH_DEBUG=api gh api repos/acme/app").ok(t).Output, "https://api.acme.ghe.com/repos/acme/app", `"name": "app"`)
	contains(t, "a GraphQL query", s.unseen(t, "gh pr list").ok(t).Output, "Mend the parser")
}
