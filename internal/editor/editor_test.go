package editor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/fault"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setup returns an editor, and the path of a file with content in its only root.
func setup(t testing.TB, content string) (*Editor, string) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	path := filepath.Join(dir, "file")
	check(t, os.WriteFile(path, []byte(content), 0o644))
	return New([]string{dir}), path
}

func replacing(path, old, text string) Request {
	return Request{Command: "str_replace", Path: path, OldStr: &old, NewStr: &text}
}

func inserting(path string, line int, text string) Request {
	return Request{Command: "insert", Path: path, InsertLine: &line, NewStr: &text}
}

func creating(path, text string) Request {
	return Request{Command: "create", Path: path, FileText: &text}
}

func viewing(path string, lines ...int) Request {
	return Request{Command: "view", Path: path, ViewRange: lines}
}

func do(t testing.TB, e *Editor, r Request) string {
	t.Helper()
	out, err := e.Do(r)
	check(t, err)
	return out
}

func refused(t *testing.T, e *Editor, r Request, code fault.Code, text string) {
	t.Helper()
	_, err := e.Do(r)
	wantFault(t, err, code, text)
}

func wantFault(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	var f *fault.Error
	if !errors.As(err, &f) || f.Code != code || !strings.Contains(f.Message, text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	if string(got) != want {
		t.Errorf("the file holds %.200q, want %.200q", got, want)
	}
}

func wantNames(t *testing.T, dir, want string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the directory holds %q, want %q", got, want)
	}
}

func TestCheckNamesTheField(t *testing.T) {
	for text, r := range map[string]Request{
		"command is required":     {Path: "/f"},
		`"undo_edit" is unknown`:  {Command: "undo_edit", Path: "/f"},
		"path is required":        {Command: "create"},
		"not absolute":            viewing("src/f"),
		"NUL":                     viewing("/a\x00"),
		"view_range needs two":    viewing("/f", 1),
		"view_range starts at 0":  viewing("/f", 0, 2),
		"view_range ends at 2":    viewing("/f", 3, 2),
		"file_text is required":   {Command: "create", Path: "/f"},
		"old_str is required":     {Command: "str_replace", Path: "/f"},
		"old_str is empty":        replacing("/f", "", "x"),
		"insert_line is required": {Command: "insert", Path: "/f"},
		"insert_line is -1":       inserting("/f", -1, "x"),
		"new_str is required":     {Command: "insert", Path: "/f", InsertLine: new(0)},
	} {
		wantFault(t, r.Check(), fault.BadInput, text)
	}
}
