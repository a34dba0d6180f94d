package audit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func seqs(entries []Entry) (list []uint64) {
	for _, e := range entries {
		list = append(list, e.Seq)
	}
	return list
}

// Paging must find just what reading every line does, whatever the sizes of lines and files and however soon it gives up.
func TestSearchAgreesWithReadingEverything(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	w := open(t, dir, Rotation{MaxFileBytes: 3 * blockSize, MaxFiles: 100})
	for i := range 1500 {
		e := Entry{
			Event: Call, Sandbox: pick("", "box", "box2", "task-1"), Client: pick("ann", "anne"), Verdict: pick(Allow, Deny), Rule: pick("", "r"),
			Command: pick("Git Push", `echo "a\b"`, "ÉCHO <&>", "one\ntwo", `,"seq":7,`) + strings.Repeat(" ", random.IntN(600)),
		}
		if i%500 == 250 {
			e.Code = strings.Repeat("x", blockSize+i)
		}
		must(t, w.Write(&e))
	}
	must(t, w.Close())
	rewrite(t, filepath.Join(dir, FileName), func(data []byte) []byte {
		return []byte(strings.Replace(string(data), "\n", "\nnot a line\n\n", 1) + `{"v":1,"seq":1501,"torn`)
	})
	var all []Entry
	must(t, Read(t.Context(), dir, false, func(line Line) error {
		if line.Err == nil {
			all = append(all, line.Entry)
		}
		return nil
	}))
	for _, f := range []Filter{
		{}, {Sandbox: "box"}, {Sandbox: "*-1"}, {Client: "ann", Verdict: Deny, Rule: "r"}, {Text: "git push"}, {Text: `"A\b`}, {Text: "écho <&"},
		{Text: "e\nt"}, {Since: all[700].Time, Until: all[900].Time},
	} {
		want := seqs(slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return !f.Matches(e) }))
		slices.Reverse(want)
		var got []uint64
		for page, more := (Page{}), true; more; more = page.Next != 0 {
			var err error
			page, err = Search(t.Context(), dir, f, page.Next, 1+random.IntN(200), 0)
			must(t, err)
			got = append(got, seqs(page.Entries)...)
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%+v: got %d lines, want %d", f, len(got), len(want))
		}
	}
	for after := 0; after <= len(all); after += 1 + random.IntN(40) {
		got, err := After(t.Context(), dir, uint64(after), 45)
		must(t, err)
		if want := all[after:min(after+45, len(all))]; !slices.Equal(seqs(got), seqs(want)) {
			t.Errorf("after %d: got %v", after, seqs(got))
		}
	}
}

func TestDescribe(t *testing.T) {
	dir, zero := t.TempDir(), 0
	w := open(t, dir, Rotation{MaxFileBytes: 600, MaxFiles: 100})
	for _, e := range []Entry{
		{Event: Call, ID: "mine", Sandbox: "box", Client: "ann", Verdict: Allow},
		{Event: Spawn, Sandbox: "box", Client: "ann", Verdict: Deny},
		{Event: Spawn, Sandbox: "box", Client: "bob", Verdict: Deny},
		{Event: Push, ID: "other", Sandbox: "box2", Verdict: Allow},
		{Event: Push, ID: "push", Sandbox: "box", Verdict: Allow},
		{Event: Result, ID: "push", Sandbox: "box", Status: 200},
		{Event: Result, ID: "mine", Sandbox: "box", ExitCode: &zero},
		{Event: Call, ID: "next", Sandbox: "box", Client: "ann", Verdict: Allow},
		{Event: Spawn, Sandbox: "box", Client: "ann", Verdict: Deny},
		{Event: Gateway, Op: "start"},
		{Event: Fetch, Sandbox: "box"},
	} {
		must(t, w.Write(&e))
	}
	must(t, w.Close())
	for _, seq := range []uint64{0, 1, 7} {
		d, err := Describe(t.Context(), dir, seq, "mine")
		if err != nil || d.Entry.Seq != 1 || d.Result == nil || d.Result.Seq != 7 || !slices.Equal(seqs(d.During), []uint64{2, 5}) || d.During[1].Status != 200 {
			t.Errorf("seq %d: got %+v, %v", seq, d, err)
		}
	}
	if d, err := Describe(t.Context(), dir, 0, "next"); err != nil || d.Result != nil || !slices.Equal(seqs(d.During), []uint64{9}) {
		t.Errorf("a call that a crash ended: got %+v, %v", d, err)
	}
	for _, seq := range []uint64{0, 12} {
		if _, err := Describe(t.Context(), dir, seq, "none"); !errors.Is(err, ErrNoLine) {
			t.Errorf("seq %d: got %v", seq, err)
		}
	}
}

func TestMonitorReusesAReportUntilAskedAgain(t *testing.T) {
	runs := 0
	m := &Monitor{verify: func() (Report, error) {
		time.Sleep(100 * time.Millisecond)
		runs++
		return Report{Lines: runs}, nil
	}}
	for i, again := range []bool{false, false, true} {
		if v, err := m.Latest(t.Context(), again); err != nil || v.Running || v.Report.Lines != 1+i/2 {
			t.Errorf("look %d: got %+v, %v", i, v.Report, err)
		}
	}
}

// BenchmarkSearch pages through a million lines.
func BenchmarkSearch(b *testing.B) {
	dir := b.TempDir()
	var file []byte
	at := link{}
	for i := range 1_000_000 {
		e := Entry{Event: Call, ID: fmt.Sprintf("%016x", i), Client: "agent", Door: "mcp", Sandbox: fmt.Sprint("task-", i%10), Tool: "sandbox_bash", Command: "go test ./... -run TestSomething", Verdict: Allow, Rule: "allow_all"}
		line, next, err := e.encode(at, time.Now())
		must(b, err)
		if file, at = append(file, line...), next; len(file) > 64<<20 {
			must(b, os.WriteFile(filepath.Join(dir, rotatedName(at.Seq)), file, 0o600))
			file = file[:0]
		}
	}
	must(b, os.WriteFile(filepath.Join(dir, FileName), file, 0o600))
	for _, c := range []struct {
		name   string
		filter Filter
		before uint64
	}{
		{"newest", Filter{}, 0}, {"oldest", Filter{}, 100}, {"sandbox", Filter{Sandbox: "task-3"}, 500_000},
		{"no such rule", Filter{Rule: "none"}, 0}, {"no such text", Filter{Text: "nowhere"}, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, err := Search(b.Context(), dir, c.filter, c.before, 50, time.Hour)
				must(b, err)
			}
		})
	}
}
