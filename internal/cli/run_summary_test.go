package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
)

func summaryOf(entries ...audit.Entry) string {
	s := &runSummary{pushes: map[string]audit.Entry{}, done: make(chan struct{})}
	for _, e := range entries {
		s.add(e)
	}
	close(s.done)
	var text strings.Builder
	s.print(&text, &config.Config{})
	return text.String()
}

func TestSummarySuggestsOnlyTheHostThatWasRefused(t *testing.T) {
	for target, want := range map[string]string{
		"pypi.org:443": "pypi.org", "pypi.org:8443": "pypi.org:8443", "npm:443": "npm:443",
		"*.com:443": "", "10.0.0.0/8:443": "", "a.example,npm:443": "", "$(id).example:443": "", "a.example:0": "",
	} {
		text := summaryOf(audit.Entry{Event: audit.Host, Verdict: audit.Deny, Rule: hostRule, Target: target, Reason: target + " is not an allowed host"})
		if _, got, _ := strings.Cut(strings.TrimSpace(text), "--allow-host "); got != want || text == "" {
			t.Errorf("for %s the summary is %q, want it to suggest %q", target, text, want)
		}
	}
}

func TestSummarySuggestsACredentialThatWasLeftOut(t *testing.T) {
	cfg := &config.Config{Credentials: []config.Credential{{Name: "openai"}}}
	for host, want := range map[string]string{
		"api.anthropic.com":  "to call it with your key, add --credential anthropic; or to allow it, add --allow-host api.anthropic.com",
		"api.openai.com":     "to allow it, add --allow-host api.openai.com",
		"registry.npmjs.org": "to allow it, add --allow-host registry.npmjs.org",
	} {
		if got := hostRemedy(host, cfg); got != want {
			t.Errorf("the remedy is %q, want %q", got, want)
		}
	}
}

func TestSummaryStaysShortAndPlain(t *testing.T) {
	var entries []audit.Entry
	for i := range 1000 {
		command := fmt.Sprintf("git merge %d\nsandgate: pushed \x1b[2J\u202e%s", i, strings.Repeat("x", 900))
		entries = append(entries, audit.Entry{Event: audit.Spawn, Verdict: audit.Deny, Rule: "forbid_git_merge", Command: command})
	}
	text := summaryOf(entries...)
	if strings.Count(text, "\n") != summaryLines+1 || len(text) > 2000 || strings.ContainsAny(text, "\x1b\u202e") || !strings.Contains(text, "992 more denials") {
		t.Errorf("the summary is %q", text)
	}
}
