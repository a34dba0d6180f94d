package editor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRecoverRemovesWhatAKilledEditorLeft(t *testing.T) {
	dir, notes := t.TempDir(), t.TempDir()
	count := func(want int) {
		t.Helper()
		for _, place := range []string{dir, notes} {
			if left, _ := filepath.Glob(place + "/.sandgate-*"); len(left) != want {
				t.Errorf("%s has %q, want %d temporary files", place, left, want)
			}
		}
	}
	killed := New([]string{dir})
	killed.Recover(notes)
	if err := killed.Put(dir+"/kept", strings.NewReader("old"), nil); err != nil {
		t.Fatal(err)
	}
	count(0)
	if _, err := killed.stage(dir+"/kept", nil, strings.NewReader("new")); err != nil {
		t.Fatal(err)
	}
	count(1)

	New([]string{dir}).Recover(notes)
	count(0)
	if data, err := os.ReadFile(dir + "/kept"); string(data) != "old" {
		t.Errorf("the file has %q (%v), want its old content", data, err)
	}
}
