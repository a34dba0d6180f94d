package approvals

import (
	"fmt"
	"strings"

	"github.com/sandgate/sandgate/internal/escape"
)

// Describe returns the lines that an operator reads before answering. Nothing is
// cut, and each text that an agent wrote stays on one line, after its label.
func (a Approval) Describe() string {
	lines := []string{
		fmt.Sprintf("%s  sandbox %s  client %s  rule %s  expires %s", a.ID, a.Sandbox, a.Client, a.Rule, a.Expires.Local().Format("2006-01-02 15:04:05 MST")),
		"  command: " + a.Command,
	}
	for _, u := range a.Updates {
		lines = append(lines, fmt.Sprintf("  update:  %s %s %s -> %s", u.Repository, u.Ref, u.Old, u.New))
	}
	for i, line := range lines {
		lines[i] = escape.Exact(line)
	}
	return strings.Join(lines, "\n")
}
