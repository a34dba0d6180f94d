package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

func TestUnknownRequestIsRefused(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "notes")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w := new(worker)
	w.sandbox.Store(&sandbox{editor: editor.New([]string{dir})})
	ask := func(kind string) error {
		var request wire.Request
		data, _ := cbor.Marshal(map[string]string{kind: file})
		if err := cbor.Unmarshal(data, &request); err != nil {
			t.Fatal(err)
		}
		_, err := w.dispatch(nil, nil, request)
		return err
	}

	if err := ask("Truncate"); err == nil || fault.From(err).Code != fault.BadInput || !strings.Contains(err.Error(), "kind of request") {
		t.Errorf("an unknown request gave %v, want a refusal that says so", err)
	}
	if err := ask("Remove"); err != nil {
		t.Errorf("the file cannot be removed afterwards: %v", err)
	}
}
