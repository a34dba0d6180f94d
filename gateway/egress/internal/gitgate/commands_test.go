package gitgate

import (
	"bytes"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/rig"
)

// FuzzReadCommands checks that what the forge gets means what was judged.
func FuzzReadCommands(f *testing.F) {
	id := strings.Repeat("a", 40)
	update := zero + " " + id + " refs/heads/topic"
	for _, lines := range [][]string{
		{""},
		{update, ""},
		{"shallow " + id + "\n", update + "\x00 report-status side-band-64k agent=git/2", id + " " + zero + " refs/tags/v1\n", ""},
		{update + "\x00push-options report-status-v2", "", "merge_request.create", ""},
		{strings.Repeat("0", 64) + " " + strings.Repeat("b", 64) + " refs/heads/é\x00object-format=sha256", ""},
		{"push-cert\x00report-status", "certificate version 0.1\n", "\n", update + "\n", "push-cert-end\n", ""},
	} {
		f.Add(packets(lines...))
		f.Add(append(packets(lines...), emptyPack()...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		c, err := readCommands(iotest.OneByteReader(r))
		equal(t, c.size, int64(len(data)-r.Len()))
		if report := rejection(c, fault.New(fault.Denied, "no")); !bytes.HasSuffix(report, []byte("0000")) {
			t.Errorf("the rejection %q has no end", report)
		}
		if err != nil || c.signed || len(c.updates) == 0 {
			return
		}
		if !c.hasPack && r.Len() > 0 {
			t.Errorf("%d bytes are neither commands nor a pack", r.Len())
		}
		for _, u := range c.updates {
			if !strings.HasPrefix(u.Ref, "refs/") || strings.ContainsAny(u.Old+u.New+u.Ref, " \x00\n") || !bytes.Contains(data, []byte(u.Old+" "+u.New+" "+u.Ref)) {
				t.Errorf("read the update %q", u)
			}
		}
		again, err := readCommands(bytes.NewReader(c.encode()))
		noError(t, err)
		if again.size = c.size; !reflect.DeepEqual(again, c) {
			t.Errorf("judged %+v, but sent %+v", c, again)
		}
	})
}

func TestRefNamesAreGits(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("git", "git"))
	for _, name := range []string{
		"a", "a/b", "é", "a.b", "a./b", "@", "a@b", "-a", "a{b}", "a]", "", "a/", "/a", "a//b", ".a", "a/.b", "a.", "a..b", "a.lock", "a.lock/b",
		"a b", "a\tb", "a\x7f", "a~", "a^", "a:b", "a?", "a*", "a[", `a\b`, "a@{1}",
	} {
		ref := "refs/heads/" + name
		if want := exec.Command("git", "check-ref-format", ref).Run() == nil; isRefName(ref) != want {
			t.Errorf("isRefName(%q) is %t, unlike git", ref, !want)
		}
	}
}
