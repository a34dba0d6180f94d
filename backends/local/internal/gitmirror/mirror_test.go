package gitmirror

import (
	"os/exec"
	"testing"
)

// Both sides change the index while no gateway runs, as after one was killed.
func TestBothSidesChangeTheIndex(t *testing.T) {
	for script, want := range map[string]string{
		"touch -t 200001010000 old; git status": "agents\nold\n",
		"touch users; git add users":            "old\nusers\n",
	} {
		workspace, dir := t.TempDir(), t.TempDir()
		run := func(script string) string {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = workspace
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v\n%s", script, err, out)
			}
			return string(out)
		}
		syncOnce := func() string {
			m, err := Open(dir, []string{workspace})
			if err != nil {
				t.Fatal(err)
			}
			if err := m.Close(); err != nil {
				t.Fatal(err)
			}
			return m.copyDir()
		}
		run("git init -q; touch old agents; git add old")
		run("GIT_INDEX_FILE=" + syncOnce() + "/index git add agents; " + script)
		syncOnce()
		if got := run("git ls-files"); got != want {
			t.Errorf("after the user's %q the index has %q, want %q", script, got, want)
		}
	}
}
