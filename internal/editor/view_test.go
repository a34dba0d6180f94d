package editor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/sandgate/sandgate/internal/fault"
)

func TestView(t *testing.T) {
	for _, c := range []struct {
		file  string
		lines []int
		want  string
	}{
		{"\ufeff\ta\r\n\nb", nil, "     1\t\ta\n     2\t\n     3\tb\n"},
		{"a\nb\nc\n", []int{2, 2}, "     2\tb\n"},
		{"a\nb\nc\n", []int{3, -1}, "     3\tc\n"},
		{"a\n", []int{1, 50}, "     1\ta\n[The file ends at line 1.]\n"},
		{strings.Repeat("x", 1<<20) + "\nb\n", []int{2, 2}, "     2\tb\n"},
		{"caf\xe9\n", nil, "     1\tcafé\n[Bytes that are not UTF-8 are shown as Latin-1. Edits keep them.]\n"},
	} {
		e, path := setup(t, c.file)
		if got := do(t, e, viewing(path, c.lines...)); got != c.want {
			t.Errorf("%.40q %v = %q, want %q", c.file, c.lines, got, c.want)
		}
	}
	e, path := setup(t, "")
	if got := do(t, e, viewing(path)); got != path+" is empty.\n" {
		t.Errorf("an empty file = %q", got)
	}
	refused(t, e, viewing(path, 2, 3), fault.BadInput, "ends at line 0")
}

func TestFollowingTheNotesShowsEveryLine(t *testing.T) {
	e, path := setup(t, numbered(1, 500))
	r := viewing(path, 1, -1)
	r.MaxChars = 600
	var all string
	for more := true; more; {
		out := do(t, e, r)
		if len(out) > r.MaxChars {
			t.Fatalf("%d characters", len(out))
		}
		var note string
		out, note, more = strings.Cut(out, "[Output truncated. View on with view_range ")
		if all += out; more {
			_, err := fmt.Sscanf(note, "[%d, %d]", &r.ViewRange[0], &r.ViewRange[1])
			check(t, err)
		}
	}
	if all != do(t, e, viewing(path)) {
		t.Errorf("the pages add up to\n%s", all)
	}
}

func TestLongLineIsCutBetweenCharacters(t *testing.T) {
	e, path := setup(t, strings.Repeat("€", 1<<18))
	for _, limit := range []int{1, 10, 1000} {
		r := viewing(path)
		r.MaxChars = limit
		out := do(t, e, r)
		if !utf8.ValidString(out) || utf8.RuneCountInString(out) > limit || strings.Contains(out, "Latin") ||
			limit == 1000 && !strings.Contains(out, "€…\n[Line 1 is truncated") {
			t.Errorf("limit %d: %q", limit, out)
		}
	}
}

func TestViewDirectory(t *testing.T) {
	e, path := setup(t, "")
	dir := filepath.Dir(path)
	for _, name := range []string{".git/config", "src/.hidden", "src/a.go", "src/deep/b.go"} {
		do(t, e, creating(filepath.Join(dir, name), ""))
	}
	check(t, os.Symlink(".", dir+"/loop"))
	if _, got, _ := strings.Cut(do(t, e, viewing(dir)), "\n"); got != "file\nloop\nsrc/\nsrc/a.go\nsrc/deep/\n" {
		t.Errorf("got %q", got)
	}
	refused(t, e, viewing(dir, 1, 2), fault.BadInput, "view_range is for files")
}

func TestOnlyTextFiles(t *testing.T) {
	e, path := setup(t, "a\x00b")
	check(t, syscall.Mkfifo(path+".fifo", 0o600))
	check(t, os.WriteFile(path+".wide", []byte("\xff\xfea\x00"), 0o600))
	for p, text := range map[string]string{path: "binary", path + ".fifo": "FIFO", path + ".wide": "UTF-16"} {
		refused(t, e, viewing(p), fault.BadInput, text)
		refused(t, e, replacing(p, "a", "b"), fault.BadInput, text)
	}
	refused(t, e, viewing(os.DevNull), fault.BadInput, "device")
	wantFault(t, e.Put(path+".fifo", strings.NewReader("x"), nil), fault.BadInput, "FIFO")
	_, err := e.List(path + ".fifo")
	wantFault(t, err, fault.BadInput, "not a directory")
}
