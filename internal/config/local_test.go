package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestLocalKeys(t *testing.T) {
	dir := t.TempDir()
	loader := func(local string) (*Config, error) {
		return Load(write(t, dir, "c.yaml", "state_dir: state\nsandboxes: [{name: box, working_dir: work, local: "+local+"}]"))
	}
	c, err := loader("{network: host, readable: [data]}")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, c.Sandboxes[0].Local, &Local{Network: HostNetwork, Readable: []string{filepath.Join(dir, "data")}})
	equal(t, c.Private, []string{c.File, c.StateDir})

	for local, want := range map[string]string{
		"{network: bridge}":                 "not one of none, host",
		"{readable: ['']}":                  "empty list item",
		"{unconfined: true, network: none}": "leaves the network and every file open",
	} {
		if _, err := loader(local); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("local: %s gave %v, want %q", local, err, want)
		}
	}
	if _, err := FromFlags(Flags{Docker: "box", Unconfined: true}); err == nil || !strings.Contains(err.Error(), "--unconfined") {
		t.Errorf("--unconfined with --docker gave %v", err)
	}
}

func TestEditorWritableIsRefusedWhereItCannotWork(t *testing.T) {
	dir := t.TempDir()
	for keys, want := range map[string]string{
		"editor_writable: [notes], local: {}":                               "under writable",
		"editor_writable: [/notes], writable: [/a], docker: {container: c}": "under writable",
		"editor_writable: [.], local: {unconfined: true}":                   "could then read or change",
	} {
		_, err := Load(write(t, dir, "c.yaml", "state_dir: state\nsandboxes: [{name: box, working_dir: /work, "+keys+"}]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}
