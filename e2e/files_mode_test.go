package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestUploadTakesAMode(t *testing.T) {
	t.Parallel()
	s := start(t, onBusybox(t), "policy: {locked: [merge-locked, guardrails]}")
	upload := func(name, mode, content string) reply {
		return s.gateway.request(t, "agent", "PUT", s.route("files?path="+s.path(name)+"&mode="+mode), strings.NewReader(content))
	}
	upload("bin/run", "755", "echo ran").ok(t)
	equal(t, "a new file", s.sh(t, "stat -c %a bin/run && bin/run"), "755\nran\n")
	for mode, want := range map[string]string{"0600": "600", "666": "666", "2750": "2750", "000": "0"} {
		s.sh(t, "echo old >"+mode)
		upload(mode, mode, "new").ok(t)
		equal(t, "a replaced file", s.sh(t, "stat -c %a "+mode), want+"\n")
	}
	s.sh(t, "ln bin/run linked")
	upload("linked", "444", "kept").ok(t)
	equal(t, "a file with two names", s.sh(t, "stat -c %a bin/run && cat bin/run"), "444\nkept")

	upload("open", "777", "x").denied(t, "forbid_chmod_777")
	for _, mode := range []string{"", "u%2Bx", "789", "-1", "17777", "755&mode=644"} {
		upload("open", mode, "x").refused(t, http.StatusBadRequest, "mode")
	}
	// Mode 777 is allowed in $TMPDIR, but not through a link that leads out of it.
	temp := s.sh(t, `ln -s "$PWD/open" $TMPDIR/link && printf %s $TMPDIR`)
	upload(temp+"/it's", "777", "x").ok(t)
	upload(temp+"/link", "777", "x").denied(t, "forbid_chmod_777")
	s.sh(t, "test ! -e open")
	contains(t, "the record", s.gateway.recordText(), `"mode":"755"`)
}
