package restore

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/sandgate/sandgate/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func encode(t *testing.T, steps ...wire.RestoreStep) []byte {
	t.Helper()
	var stream bytes.Buffer
	for _, step := range steps {
		must(t, cbor.NewEncoder(&stream).Encode(step))
	}
	return stream.Bytes()
}

func apply(root string, stream []byte) error {
	return Apply(root, bytes.NewReader(stream), func() error { return nil })
}

func file(path, text string) wire.RestoreStep {
	return wire.RestoreStep{Action: wire.RestoreFile, Path: path, Mode: 0o644, Data: []byte(text)}
}

// only returns the text of the one file that dir must hold.
func only(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 1 {
		t.Fatalf("%s holds %v (%v), want one file", dir, entries, err)
	}
	text, err := os.ReadFile(filepath.Join(dir, entries[0].Name()))
	must(t, err)
	return string(text)
}

func TestNoLinkIsFollowed(t *testing.T) {
	root, outside := tempDir(t), tempDir(t)
	must(t, os.WriteFile(outside+"/f", []byte("kept"), 0o600))
	must(t, os.Mkdir(root+"/inside", 0o755))
	must(t, os.WriteFile(root+"/inside/f", []byte("kept"), 0o600))
	must(t, os.Symlink(outside, root+"/out"))
	must(t, os.Symlink("inside", root+"/in"))
	must(t, os.Symlink(outside+"/f", root+"/soft"))
	must(t, os.Link(outside+"/f", root+"/hard"))
	for _, step := range []wire.RestoreStep{
		file("out/f", "x"), file("in/f", "x"), file("../"+filepath.Base(outside)+"/f", "x"), file(outside+"/f", "x"),
		{Action: wire.RestoreRemove, Path: "out/f"}, {Action: wire.RestoreDir, Path: "out"},
	} {
		if apply(root, encode(t, step)) == nil {
			t.Errorf("%+v was carried out", step)
		}
	}
	if apply(root+"/out", encode(t, file("f", "x"))) == nil || apply(root+"/out/new", nil) == nil {
		t.Error("a root behind a link was accepted")
	}
	must(t, apply(root, encode(t, file("soft", "x"), file("hard", "x"))))
	if got := only(t, outside) + only(t, root+"/inside"); got != "keptkept" {
		t.Errorf("the files behind the links hold %q", got)
	}
}

func TestFileIsWholeOrAsItWas(t *testing.T) {
	root, first := tempDir(t), file("f", "new ")
	first.More = true
	stream := encode(t, first, wire.RestoreStep{Data: []byte("text")})
	must(t, os.WriteFile(root+"/f", []byte("old"), 0o600))
	for cut := 1; cut < len(stream); cut++ {
		if err := apply(root, stream[:cut]); err == nil || only(t, root) != "old" {
			t.Fatalf("after %d bytes the error is %v, and the file holds %q", cut, err, only(t, root))
		}
	}
	must(t, apply(root, stream))
	if got := only(t, root); got != "new text" {
		t.Errorf("the file holds %q", got)
	}
}

func TestGoesOnAfterFailure(t *testing.T) {
	root, lost := tempDir(t)+"/removed", file("missing/f", "a")
	lost.More = true
	err := apply(root, encode(t, lost, wire.RestoreStep{Data: []byte("b")}, file("f", "text")))
	if err == nil || !strings.HasSuffix(err.Error(), `missing/f": no such file or directory`) || only(t, root) != "text" {
		t.Errorf("the error is %v, and the next file holds %q", err, only(t, root))
	}
}
