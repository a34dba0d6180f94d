package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
)

func TestEditor(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("create, insert and view", func(t *testing.T) {
			s.edit(t, "create", "new/dir/a.txt", input{"file_text": "one\n\tthree\n"}).ok(t)
			s.edit(t, "insert", "new/dir/a.txt", input{"insert_line": 1, "new_str": "two\n"}).ok(t)
			equal(t, "the file", s.get(t, "new/dir/a.txt"), "one\ntwo\n\tthree\n")
			view := s.edit(t, "view", "new/dir/a.txt", input{"view_range": []int{2, -1}}).ok(t).Output
			contains(t, "the view", view, "     2", "two\n", "     3", "\tthree")
			lacks(t, "the view", view, "     1")
			contains(t, "the directory", s.edit(t, "view", "new", input{}).ok(t).Output, "a.txt")
		})
		t.Run("only the edited bytes change", func(t *testing.T) {
			for name, c := range map[string]struct{ before, old, new, after string }{
				"tabs":             {"\ta\n\t\told\n", "\t\told", "\t\tnew", "\ta\n\t\tnew\n"},
				"crlf":             {"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\nc\r\n"},
				"bom":              {"\uFEFFold\n", "old", "new", "\uFEFFnew\n"},
				"latin-1":          {"caf\xe9\nold\n", "old", "new", "caf\xe9\nnew\n"},
				"no final newline": {"old\nend", "old", "new", "new\nend"},
			} {
				s.put(t, name, c.before)
				s.edit(t, "str_replace", name, input{"old_str": c.old, "new_str": c.new}).ok(t)
				equal(t, name, s.get(t, name), c.after)
			}
		})
		t.Run("mode and symlink stay", func(t *testing.T) {
			s.sh(t, "echo old >tool && chmod 755 tool && ln -s tool link")
			s.edit(t, "str_replace", "link", input{"old_str": "old", "new_str": "new"}).ok(t)
			equal(t, "the link, content and mode", s.sh(t, "readlink link; cat tool; ls -l tool | cut -c1-10"), "tool\nnew\n-rwxr-xr-x\n")
		})
		t.Run("racing edits lose nothing", func(t *testing.T) {
			var before string
			for i := range 20 {
				before += fmt.Sprintf("old %d.\n", i)
			}
			s.put(t, "race", before)
			var edits sync.WaitGroup
			for line := range strings.Lines(before) {
				req := s.toolRequest(t, "sandbox_file_editor",
					input{"command": "str_replace", "path": s.path("race"), "old_str": line, "new_str": "new" + line[3:]})
				edits.Go(func() { equal(t, "the status", send(req).status, http.StatusOK) })
			}
			edits.Wait()
			equal(t, "the file", s.get(t, "race"), strings.ReplaceAll(before, "old", "new"))
		})
		t.Run("a file of several MiB", func(t *testing.T) {
			filler := strings.Repeat("a line of filler\n", 200000)
			s.put(t, "large", filler+"old\n")
			s.edit(t, "str_replace", "large", input{"old_str": "old", "new_str": "new"}).ok(t)
			equal(t, "the file", s.get(t, "large"), filler+"new\n")
		})
		t.Run("refusals", func(t *testing.T) {
			const text = "same\nfunc total(a, b int)\nsame\n"
			s.put(t, "kept", text)
			s.put(t, "blob", "\x7fELF\x00\x00\x01")
			s.sh(t, "mkfifo pipe")
			s.edit(t, "create", "kept", input{"file_text": "other"}).refused(t, http.StatusConflict, "kept")
			s.edit(t, "str_replace", "kept", input{"old_str": "same"}).refused(t, http.StatusBadRequest, "1", "3")
			s.edit(t, "str_replace", "kept", input{"old_str": "func total(a,b int)"}).refused(t, http.StatusBadRequest, "func total(a, b int)")
			s.edit(t, "insert", "kept", input{"insert_line": 99, "new_str": "x"}).refused(t, http.StatusBadRequest, "insert_line")
			s.edit(t, "view", "absent", input{}).refused(t, http.StatusNotFound, "absent")
			s.edit(t, "view", "blob", input{}).refused(t, http.StatusBadRequest, "binary")
			s.edit(t, "view", "pipe", input{}).refused(t, http.StatusBadRequest, "FIFO")
			s.edit(t, "view", "/dev/zero", input{}).refused(t, http.StatusBadRequest, "device")
			equal(t, "the file", s.get(t, "kept"), text)
		})
	})
}
