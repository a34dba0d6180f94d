package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// commandRecorded checks that the last call's line has the door, and text in its command.
func (g *gateway) commandRecorded(t testing.TB, door, text string) {
	t.Helper()
	calls := g.recordLines(t, recordLine{Event: "call"})
	last := calls[len(calls)-1]
	equal(t, "the recorded door", last.Door, door)
	contains(t, "the recorded command", last.Command, text)
}

func TestCallersValuesHideNothingInTheRecord(t *testing.T) {
	t.Parallel()
	const configured = "from-the-settings"
	s := onLocal(t)
	w := serveWays(t, s, "env: [GIVEN="+configured+"]", "secret_env: [GIVEN, API_KEY]")
	g, clients := s.gateway, s.doorClients(t, w)
	staysInTheRecord := func(t *testing.T, value string) {
		equal(t, "a tool's result", s.sh(t, "echo "+value), "***\n")
		for _, c := range clients {
			c.run(t, doorCall{script: ": " + value + " " + configured})
			g.commandRecorded(t, c.door, ": "+value+" ***")
		}
		s.put(t, value, "")
		g.hasRecorded(t, recordLine{Event: "call", Tool: "files", Path: s.path(value)})
		s.edit(t, "view", value, input{}).ok(t)
		g.hasRecorded(t, recordLine{Event: "call", Op: "view", Path: s.path(value)})
		g.cli(t, "unlock", s.name, "--reason", value)
		g.hasRecorded(t, recordLine{Event: "lock", Reason: value})
		contains(t, "the log", g.log(), "reason="+value)
	}

	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			value := "given-over-" + c.name
			c.run(t, doorCall{script: ": " + value, name: "API_KEY", value: value})
			g.commandRecorded(t, c.door, ": "+value)
			staysInTheRecord(t, value)
		})
	}
	t.Run("session", func(t *testing.T) {
		s.inSession(t, "main", "export API_KEY=given-by-export").ok(t)
		s.inSession(t, "main", "true").ok(t)
		staysInTheRecord(t, "given-by-export")
	})
	lacks(t, "the record", g.recordText(), configured)
}

func TestSecretsNeverHideWhoDidWhat(t *testing.T) {
	t.Parallel()
	words := []string{"agent", "workbench", "sandbox_bash", "sandbox_file_editor", "files", "create", "write", "forbid_git_push"}
	var names, entries []string
	env := input{}
	for i, word := range words {
		name := fmt.Sprint("V", i)
		names, entries, env[name] = append(names, name), append(entries, name+"="+word), word
	}
	for _, source := range []string{"caller", "settings"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			s := onLocal(t)
			s.name = "workbench"
			if source == "settings" {
				s.settings = append(s.settings, "env: ["+strings.Join(entries, ", ")+"]")
			}
			w := serveWays(t, s, "secret_env: ["+strings.Join(names, ", ")+"]")
			g := s.gateway
			if source == "caller" {
				s.call(t, "sandbox_bash", input{"command": "true", "env": env}).ok(t)
			}

			for _, c := range s.doorClients(t, w) {
				c.run(t, doorCall{script: "git push"})
				g.awaitRecord(t, recordLine{Event: "call", Door: c.door, Verdict: "deny"})
				g.hasRecorded(t, recordLine{Event: "call", Client: "agent", Door: c.door, Sandbox: s.name, Rule: "forbid_git_push"})
			}
			g.hasRecorded(t, recordLine{Tool: "sandbox_bash", Rule: "forbid_git_push"})
			s.put(t, "a", "")
			g.hasRecorded(t, recordLine{Event: "call", Client: "agent", Sandbox: s.name, Tool: "files", Op: "write"})
			s.edit(t, "create", "b", input{"file_text": ""}).ok(t)
			g.hasRecorded(t, recordLine{Event: "result", Client: "agent", Sandbox: s.name, Tool: "sandbox_file_editor", Op: "create"})
			if source == "caller" {
				contains(t, "the log", g.log(), "client=agent", "tool=sandbox_bash", "rule=forbid_git_push")
				lacks(t, "the log", g.log(), "***")
			}
		})
	}
}

func TestRecordKeepsTheWordBeforeAnEllipsis(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	for _, c := range s.doorClients(t, serveWays(t, s)) {
		script := "true;:>" + c.name + "…"
		c.run(t, doorCall{script: script})
		s.gateway.commandRecorded(t, c.door, script)
	}
	s.put(t, "notes…", "")
	s.gateway.hasRecorded(t, recordLine{Event: "call", Tool: "files", Path: s.path("notes…")})
}

func TestCallersCannotCrowdOutSecrets(t *testing.T) {
	t.Parallel()
	const own, configured = "the-containers-own", "from-the-settings"
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprint("V", i))
	}
	s := inContainer(t, rig.Tools, "--env", "OWN="+own)
	w := serveWays(t, s, "env: [GIVEN="+configured+"]", "secret_env: [OWN, GIVEN, "+strings.Join(names, ", ")+"]")
	g, clients, tools := s.gateway, s.doorClients(t, w), s.mcpOverHTTP(t)
	s.sh(t, `echo "$OWN $GIVEN" >notes`)
	stillMasked := func(t *testing.T) {
		equal(t, "the output", s.sh(t, "cat notes"), "*** ***\n")
		equal(t, "the output over MCP", tools.call(t, "sandbox_bash", input{"command": "cat notes"}, false), "*** ***\n")
		equal(t, "a job's output", s.readJob(t, s.startJob(t, "cat notes")).Output, "*** ***\n")
		contains(t, "a view", s.edit(t, "view", "notes", input{}).ok(t).Output, "*** ***")
		s.sh(t, ": "+own+" "+configured)
		g.commandRecorded(t, "http", ": *** ***")
		g.cli(t, "unlock", s.name, "--reason", own+" "+configured)
		lacks(t, "the log", g.log(), own)
		lacks(t, "the log", g.log(), configured)
	}
	manyLines := func(prefix string) string {
		var value strings.Builder
		for i := range 1024 {
			fmt.Fprintf(&value, "%s-line-%06d\n", prefix, i)
		}
		return value.String()
	}

	for _, c := range clients {
		t.Run("many lines over "+c.name, func(t *testing.T) {
			contains(t, "the reply", c.run(t, doorCall{script: "echo ran", name: "V0", value: manyLines(c.name)}), "ran")
			stillMasked(t)
		})
	}
	t.Run("many lines in a session", func(t *testing.T) {
		s.put(t, "value", manyLines("session"))
		s.inSession(t, "main", `export V0="$(cat value)"`).ok(t)
		s.inSession(t, "main", "true").ok(t)
		stillMasked(t)
	})
	t.Run("many values", func(t *testing.T) {
		for call := range 21 {
			env := input{}
			for _, name := range names {
				env[name] = fmt.Sprintf("value-%d-of-%s.", call, name)
			}
			equal(t, "the newest value", s.call(t, "sandbox_bash", input{"command": "echo $V7", "env": env}).ok(t).Output, "***\n")
		}
		stillMasked(t)
	})
}

func TestLockUsesTheMaskOfTheReloadedSettings(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "env: [OLD=first-value]", "secret_env: [OLD]")
	g := s.gateway
	g.reload(t, "OLD=first-value", "NEW=second-value", "[OLD]", "[NEW]")

	change := input{"state": "unlocked", "reason": "first-value second-value"}
	g.request(t, "agent", "PUT", s.route("lock"), change.reader(t)).refused(t, http.StatusForbidden)
	g.request(t, "operator", "PUT", s.route("lock"), change.reader(t)).ok(t)
	change["state"] = "locked"
	g.request(t, "operator", "PUT", s.route("lock"), change.reader(t)).ok(t)

	var reasons []string
	for _, line := range g.recordLines(t, recordLine{Event: "lock"}) {
		reasons = append(reasons, line.Reason)
	}
	if want := slices.Repeat([]string{"first-value ***"}, 3); !slices.Equal(reasons, want) {
		t.Errorf("the recorded reasons are %q, want %q", reasons, want)
	}
	contains(t, "the log", g.log(), `reason="first-value ***"`)
	lacks(t, "the log", g.log(), "second-value")
}
