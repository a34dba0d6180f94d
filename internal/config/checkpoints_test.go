package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var defaultCheckpoints = Checkpoints{Keep: 50, MaxSize: "2g"}

func TestCheckpoints(t *testing.T) {
	load := func(block string) (*Config, error) {
		file := filepath.Join(t.TempDir(), "sandgate.yaml")
		text := "sandboxes: [{name: box, docker: {container: c}, checkpoints: " + block + "}]\n" +
			"templates: [{name: go, image: golang, checkpoints: " + block + "}]\n"
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(file)
	}
	for block, want := range map[string][2]bool{"{}": {false, true}, "{auto: true}": {true, true}, "{auto: false}": {false, false}} {
		c, err := load(block)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range []Sandbox{c.Sandboxes[0], c.Templates[0].Sandbox("a", "c")} {
			run := *c
			run.Program = "agent"
			if got := [2]bool{c.AutoCheckpoints(s), run.AutoCheckpoints(s)}; got != want {
				t.Errorf("%s: auto for serve and run = %v, want %v", block, got, want)
			}
			if got := s.Checkpoints; got.Keep != 50 || got.MaxSize.Bytes() != 2<<30 {
				t.Errorf("%s: defaults = %+v", block, got)
			}
		}
	}
	for block, key := range map[string]string{"{keep: 0}": "keep", "{max_size: lots}": "max_size"} {
		if _, err := load(block); err == nil || !strings.Contains(err.Error(), "checkpoints."+key) {
			t.Errorf("%s: error = %v", block, err)
		}
	}
	for _, off := range []bool{false, true} {
		c, err := FromFlags(Flags{Docker: "c", NoCheckpoints: off})
		if err != nil {
			t.Fatal(err)
		}
		if c.AutoCheckpoints(c.Sandboxes[0]) == off {
			t.Errorf("with NoCheckpoints %v, auto is the same", off)
		}
	}
}
