package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// occupy leaves in the state directory what a gateway for project does.
func occupy(t *testing.T, project, url string, run bool) *state.Dir {
	t.Helper()
	must(t, os.MkdirAll(project, 0o700))
	cfg, err := config.FromFlags(config.Flags{Workspace: project, Run: run})
	must(t, err)
	dir, err := state.Open(cfg.StateDir)
	must(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	must(t, dir.SaveProject(state.Project{Directory: cfg.Project}))
	must(t, dir.SaveAddress(state.Address{URL: url}))
	must(t, os.WriteFile(dir.Path("audit.jsonl"), nil, 0o600))
	_, err = dir.Token("operator")
	must(t, err)
	return dir
}

func TestCommandsFindTheGatewayOfTheirDirectory(t *testing.T) {
	t.Setenv("SANDGATE_STATE_DIR", t.TempDir())
	t.Setenv("SANDGATE_URL", "")
	root := t.TempDir()
	expect := func(from, url string, record *state.Dir) {
		t.Helper()
		must(t, os.MkdirAll(filepath.Join(root, from), 0o700))
		t.Chdir(filepath.Join(root, from))
		if found, err := (Search{Role: Operator}).find(); found.url != url || (err != nil) != (url == "") {
			t.Errorf("from %s, found %q (%v), want %q", from, found.url, err, url)
		}
		if dir, err := RecordDir(); err != nil || dir != record.Path("") {
			t.Errorf("from %s, the record is in %s (%v), want %s", from, dir, err, record.Path(""))
		}
	}
	served := occupy(t, root+"/served", "http://served", false)
	app := occupy(t, root+"/app", "http://app", true)
	nested := occupy(t, root+"/app/trees/app", "http://nested", true)
	must(t, os.Symlink("app", root+"/link"))

	expect("app", "http://app", app)
	expect("app/src/deep", "http://app", app)
	expect("link/src", "http://app", app)
	expect("app/trees/app/src", "http://nested", nested)
	expect("app2", "http://served", served)

	// A run that was killed leaves its address, where anything may listen by now.
	address, err := os.ReadFile(app.Path("address.json"))
	must(t, err)
	must(t, app.Close())
	must(t, os.WriteFile(app.Path("address.json"), address, 0o600))
	expect("app", "http://served", app)

	must(t, served.Close())
	expect("app", "", app)
	if _, err := (Search{}).find(); !strings.Contains(err.Error(), "app/trees/app") {
		t.Errorf("the error does not say where a run is: %v", err)
	}

	must(t, os.Chtimes(app.Path("audit.jsonl"), time.Time{}, time.Now().Add(-time.Hour)))
	served = occupy(t, root+"/app", "http://later", false)
	expect("app", "http://later", served)
	must(t, served.Close())
	expect("app", "", served)
}
