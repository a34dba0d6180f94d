package state

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestSandboxRecords(t *testing.T) {
	d, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	if err := os.Mkdir(d.Path(sandboxesDir), 0o700); err != nil {
		t.Fatal(err)
	}
	load := func(text string) (Sandbox, error) {
		if err := os.WriteFile(d.Path("sandboxes/task.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return d.LoadSandbox("task")
	}

	const version1 = `{"version":1,"owner":"agent","created":"2026-01-02T03:04:05Z","template":"go",` +
		`"engine":"unix:///run/docker.sock","working_dir":"/w","last_used":"2026-01-03T00:00:00Z","stopped":true}`
	got, err := load(version1)
	if err != nil || got.Owner != "agent" || got.Template != "go" || got.Engine != "unix:///run/docker.sock" || got.WorkingDir != "/w" ||
		!got.Stopped || !got.LastUsed.Equal(time.Date(2026, 1, 3, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("version 1 reads as %+v, %v", got, err)
	}
	for text, cause := range map[string]string{
		"":            "empty",
		version1[:40]: "damaged",
		strings.Replace(version1, `"version":1`, `"version":2`, 1): "upgrade",
		strings.Replace(version1, "last_used", "lost", 1):          "damaged",
		strings.Replace(version1, "owner", "lost", 1):              "damaged",
		strings.Replace(version1, "template", "lost", 1):           "damaged",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want an error with %q", text, err, cause)
		}
	}
}
