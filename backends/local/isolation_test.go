package local

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sandgate/sandgate/internal/wire"
)

func TestCloseKeepsOnlyAHomeWithData(t *testing.T) {
	for file, kept := range map[string]bool{"tmp/file": false, "home/.cache/file": true} {
		dir := t.TempDir()
		path := filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("data"), 0o600); err != nil {
			t.Fatal(err)
		}
		_ = (&Backend{isolation: &wire.Isolation{Dir: dir}}).Close()
		for _, p := range []string{path, dir} {
			if _, err := os.Stat(p); (err == nil) != kept {
				t.Errorf("with %s, %s gives %v, want kept=%t", file, p, err, kept)
			}
		}
	}
}
