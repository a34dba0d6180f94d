package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestConsoleReadsTheRecordAndTriesCommands(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	g := s.gateway
	for range 26 {
		s.sh(t, "true")
	}
	s.sh(t, `printf '#!/bin/sh\ngit push origin main\n' > release; chmod +x release`)
	s.bash(t, "./release")
	s.bash(t, "git push origin topic")
	s.sh(t, ": '<img src=x onerror=alert(1)>\u202e' NPM_TOKEN=hunter2 "+strings.Repeat("long", 200))
	g.atBothWidths(t, func(t *testing.T, b *tab) {
		b.expectErrors("status of 400")
		b.press("Record")
		b.sees("The chain verifies", `<img src=x onerror=alert(1)>\u202e`, "NPM_TOKEN=***")
		s.sh(t, "echo live-on-"+b.viewport.name)
		b.sees("echo live-on-" + b.viewport.name)
		b.check("record")
		b.press("Older")
		b.sees("Newest")
		b.seesNo("live-on-")

		b.fill("[name=verdict]", "deny")
		b.fill("[name=text]", "TOPIC")
		b.press("Filter")
		b.sees("git push origin topic", "forbid_git_push")
		contains(t, "the address", b.eval("location.search"), "verdict=deny", "text=TOPIC")
		equal(t, "the rows", b.eval(`document.querySelectorAll("#lines tbody tr").length`), "1")
		b.open("/ui/record?since=soon")
		b.sees("must be a duration")
		b.open("/ui/record?client=nobody")
		b.sees("No line matches")

		b.open("/ui/record?text=./release")
		b.await(`(a => (a.click(), true))([...document.querySelectorAll("#lines a")].find(a => a.innerText == "./release"))`)
		contains(t, "what the call spawned", b.text("#during"), "spawn", "git push origin main", "forbid_git_push")
		b.check("record-line")

		b.press("Try a command")
		b.fill("[name=command]", "ls\ngit push origin main")
		b.press("Try it")
		contains(t, "the verdict", b.text("#judgment"), "denied", "forbid_git_push")
		b.check("try")
		b.fill("[name=command]", "ls")
		b.press("Try it")
		b.await(visibleElement("#judgment", "allowed"))
	})

	record, err := os.ReadFile(g.state("audit.jsonl"))
	noError(t, err)
	contains(t, "the record", string(record), `"event":"check","client":"operator","door":"console"`)
	writeFile(t, g.state("audit.jsonl"), strings.Replace(string(record), "origin topic", "origin other", 1))
	b := g.console(t, phone)
	b.open("/ui/record?verdict=deny")
	b.press("Check again")
	b.sees("The chain is broken", "does not match its hash")
}
