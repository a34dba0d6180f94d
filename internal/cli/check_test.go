package cli_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"

	"github.com/sandgate/sandgate/internal/cli"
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

func TestCheckFlags(t *testing.T) {
	expect(t, "check --explain -c git·push;·ls", 1, "Commands found:\n  DENY rule=forbid_git_push command=git push\n  ALLOW rule=permit_work command=ls\n")
	expect(t, "check -c cd·$(mktemp·-d)·&&·git·init·&&·git·merge·a", 0, "ALLOW")
	expect(t, "check -c cd·$(mktemp·-d)·&&·git·push·origin·main", 1, "DENY rule=forbid_git_push")
	expect(t, "check --unlocked -- git push origin topic", 0, "ALLOW")
	expect(t, "check --unlocked --protected-branch rel/* -- git push origin rel/1", 1, "DENY rule=forbid_git_push_main")
	expect(t, "check --disable-rule forbid_git_merge -- git merge a", 0, "ALLOW")
	expect(t, "check --disable-rule forbid_merge -- ls", 2, `no rule "forbid_merge"`)
	expect(t, "check --cwd /data/app -- rm -rf /data", 1, "DENY rule=forbid_destructive_remove")
	expect(t, "check --cwd app -- ls", 2, "not an absolute path")
}

func TestCheckTakesASandboxsPolicy(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("gate.yaml", []byte(`state_dir: ./state
clients: [{name: agent, sandboxes: [a, b]}]
sandboxes:
  - {name: a, docker: {container: a}}
  - {name: b, docker: {container: b}, policy: {locked: [read-only]}}
`), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "check --config gate.yaml --sandbox a -- touch x", 0, "ALLOW")
	expect(t, "check --config gate.yaml --sandbox b -- touch x", 1, "DENY rule=default_deny")
	expect(t, "check --config gate.yaml -- ls", 2, "gate.yaml: a, b")
	expect(t, "check --config gate.yaml --sandbox a --client agnet -- ls", 2, `no client "agnet"`)
}

func TestCheckBatchAnswersBeforeItsInputEnds(t *testing.T) {
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	defer func() { _ = questions.Close() }()
	go func() {
		cli.Run(t.Context(), []string{"check", "--batch", "--explain"}, stdin, stdout, io.Discard)
		_, _ = stdin.Close(), stdout.Close()
	}()
	if _, err := io.WriteString(questions, `{"command": "ls; git push"}`+"\n"); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(answers).ReadString('\n'); err != nil || !strings.Contains(line, `"command":"git push"`) {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestRecipesInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	file, ran := filepath.Join(t.TempDir(), "recipe.cedar"), 0
	for _, recipe := range regexp.MustCompile("(?s)```cedar\n(@id\\(\"(\\w+)\".*?)```").FindAllStringSubmatch(string(page), -1) {
		if err := os.WriteFile(file, []byte(recipe[1]), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, example := range regexp.MustCompile(`// (allow|deny): (.*)`).FindAllStringSubmatch(recipe[1], -1) {
			args, err := shellwords.Parse(example[2])
			if err != nil {
				t.Fatal(err)
			}
			want := map[string]string{"allow": "ALLOW ", "deny": "DENY rule=" + recipe[2] + " "}[example[1]]
			got := sandgate(t, strings.NewReader(""), append([]string{"check", "--policy", "merge-unlocked", "--policy", file}, args...)...)
			if !strings.HasPrefix(got.stdout, want) {
				t.Errorf("%s: got %+v, want %s", example[2], got, want)
			}
			ran++
		}
	}
	if ran == 0 {
		t.Error("docs/policy.md has no recipes")
	}
}
