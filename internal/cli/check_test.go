package cli_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	t.Chdir(t.TempDir())
	rule := `@id("no_wget") forbid (principal, action == Action::"shell:spawn", resource) when { context.program == "wget" };`
	if err := os.WriteFile("mine.cedar", []byte(rule), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "check -- git status", 0, "ALLOW rule=permit_work command=git status\n")
	expect(t, "check -- echo a;·git·push", 0, "ALLOW")
	expect(t, "check -c ls;·git·push", 1, "DENY rule=forbid_git_push command=git push\nPushing is locked")
	expect(t, "check --policy merge-unlocked -- git push origin topic", 0, "ALLOW")
	expect(t, "check --policy merge-locked --policy mine.cedar -- wget x", 1, "DENY rule=no_wget")
	expect(t, "check --policy absent -- ls", 2, `"absent" is neither built in nor a readable file`)
	expect(t, "check", 2, "give one of")
	expect(t, "check --batch -c ls", 2, "give one of")
}

func TestCheckBatchAnswersEachLineInOrder(t *testing.T) {
	got := sandgate(t, strings.NewReader("\ufeff"+`{"command": "git push"}`+"\r\n\n"+`not JSON
{"cwd": "/a"}
{"command": "ls", "cwd": "a"}
{"command": "rm -rf /data", "cwd": "/data/app"}
{"command": "echo `+strings.Repeat("x", 1<<17)+`"}`), "check", "--batch")
	var answers []string
	for line := range strings.Lines(got.stdout) {
		var a struct{ Verdict, Rule, Reason string }
		if err := json.Unmarshal([]byte(line), &a); err != nil || a.Reason == "" {
			t.Fatalf("%q: %v", line, err)
		}
		answers = append(answers, a.Verdict+" "+a.Rule)
	}
	want := []string{"deny forbid_git_push", "deny bad_input", "deny bad_input", "deny bad_input", "deny forbid_destructive_remove", "allow permit_work"}
	if got.code != 0 || !slices.Equal(answers, want) {
		t.Errorf("got exit code %d and %q, want %q", got.code, answers, want)
	}
}
