package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestFileRoutes(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("exact bytes", func(t *testing.T) {
			noise := make([]byte, 3<<20)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			for _, content := range []string{string(noise), ""} {
				s.put(t, "made/it's a & b?", content)
				equal(t, "the file", s.get(t, "made/it's a & b?"), content)
			}
		})
		t.Run("list and delete", func(t *testing.T) {
			s.sh(t, "mkdir -p list/dir && printf abc >list/file")
			type entry struct {
				Name, Type string
				Size       int
			}
			var listing struct{ Entries []entry }
			noError(t, json.Unmarshal([]byte(s.get(t, "list")), &listing))
			if len(listing.Entries) != 2 || listing.Entries[0].Name != "dir" || listing.Entries[1] != (entry{"file", "file", 3}) {
				t.Errorf("the listing is %+v, want dir and a file of 3 bytes", listing)
			}
			equal(t, "DELETE's status", s.file(t, "DELETE", "list/file", nil).status, http.StatusNoContent)
			s.file(t, "GET", "list/file", nil).refused(t, http.StatusNotFound, "list/file")
			s.file(t, "DELETE", "list/file", nil).refused(t, http.StatusNotFound, "list/file")
		})
		t.Run("a broken upload changes nothing", func(t *testing.T) {
			s.put(t, "upload/file", "before")
			body := io.MultiReader(strings.NewReader(strings.Repeat("x", 1<<20)), iotest.ErrReader(errors.New("unplugged")))
			equal(t, "the status", s.file(t, "PUT", "upload/file", body).status, 0)
			s.await(t, `sleep 0.2; [ "$(ls -A upload)" = file ]`)
			equal(t, "the file", s.get(t, "upload/file"), "before")
		})
		t.Run("the temp directory is writable", func(t *testing.T) {
			s.put(t, s.sh(t, `printf %s "$TMPDIR/note"`), "hi")
			equal(t, "the file", s.sh(t, `cat "$TMPDIR/note"`), "hi")
		})
		t.Run("nowhere else is", func(t *testing.T) {
			outside := rig.Dir(t)
			noError(t, os.Chmod(outside, 0o777))
			s.sh(t, "ln -s "+outside+" dirlink && ln -s "+outside+"/x filelink")
			for _, name := range []string{outside + "/x", "dirlink/x", "filelink", strings.Repeat("../", 12) + outside[1:] + "/x"} {
				s.file(t, "PUT", name, strings.NewReader("x")).refused(t, http.StatusForbidden)
				s.edit(t, "create", name, input{"file_text": "x"}).refused(t, http.StatusForbidden)
			}
			s.file(t, "DELETE", outside+"/x", nil).refused(t, http.StatusForbidden)
			s.sh(t, "test ! -e "+outside+"/x")
		})
	})
}
