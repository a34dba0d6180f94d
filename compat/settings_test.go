package compat

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/config"
)

// The loader refuses a key that it does not know, so a file with every released key must load.
func TestConfigurationKeys(t *testing.T) {
	dir := shortTempDir(t)
	must(t, os.CopyFS(dir, os.DirFS("testdata/every-key")))
	for _, name := range []string{"box", "shared"} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
	}
	t.Setenv("CLIENT_TOKEN", "a-client-token-for-this-test-only")
	t.Setenv("FORGE_TOKEN", "a-forge-token-for-this-test-only")
	_, err := config.Load(filepath.Join(dir, "sandgate.yaml"))
	must(t, err)
}

func TestVariablesThatOverrideKeys(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sandgate.yaml")
	writeFile(t, file, "state_dir: ./state\nsandboxes: [{name: box, docker: {container: box}}]")
	plain, err := config.Load(file)
	must(t, err)
	plain.Warnings = nil
	for _, line := range released(t, "variables.txt") {
		t.Run(line, func(t *testing.T) {
			for assignment := range strings.FieldsSeq(line) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			changed, err := config.Load(file)
			must(t, err)
			if changed.Warnings = nil; reflect.DeepEqual(changed, plain) {
				t.Error("the variable changes nothing")
			}
		})
	}
}

func TestVariablesOfCommands(t *testing.T) {
	g := serveBox(t)
	// This comes first, so that the gateway has built its runner before HOME changes.
	got := sandgate(t, "exec", "--config", g.config(), "--client", "operator", "box", "--", "sh", "-c", `echo "$SANDGATE_SANDBOX ${SANDGATE_CALL:+set}"`)
	if got != "box set\n" {
		t.Errorf("SANDGATE_SANDBOX and SANDGATE_CALL in a sandbox: got %q", got)
	}
	// With no file, a command looks for the gateway's state in $XDG_STATE_HOME/sandgate.
	must(t, os.Symlink("state", filepath.Join(g.dir, "sandgate")))
	for name, variables := range map[string][]string{
		"url":        {"SANDGATE_URL", g.url},
		"state":      {"SANDGATE_STATE_DIR", filepath.Join(g.dir, "state")},
		"state home": {"XDG_STATE_HOME", g.dir},
	} {
		t.Run(name, func(t *testing.T) {
			// No other gateway on this machine may be found.
			t.Setenv("HOME", t.TempDir())
			for _, name := range []string{"SANDGATE_URL", "SANDGATE_STATE_DIR", "XDG_STATE_HOME"} {
				t.Setenv(name, "")
			}
			t.Setenv("SANDGATE_TOKEN", g.token(t, "operator"))
			t.Setenv(variables[0], variables[1])
			if got := sandgate(t, "status"); !strings.Contains(got, "box") {
				t.Errorf("the status does not list box: %s", got)
			}
		})
	}
}
