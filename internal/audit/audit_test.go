package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	oneFile    = Rotation{MaxFileBytes: 1 << 30, MaxFiles: 1}
	smallFiles = Rotation{MaxFileBytes: 1000, MaxFiles: 2, KeepFor: time.Hour}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, rotation Rotation) *Writer {
	t.Helper()
	w, err := Open(dir, rotation, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// fill is one run of a gateway that writes n lines.
func fill(t *testing.T, dir string, rotation Rotation, n int) {
	t.Helper()
	w := open(t, dir, rotation)
	for range n {
		must(t, w.Write(&Entry{Event: Call, Command: "true"}))
	}
	must(t, w.Close())
}

// verify wants the record sound or not, and each of says among the findings.
func verify(t *testing.T, dir string, ok bool, says ...string) Report {
	t.Helper()
	r, err := Verify(t.Context(), dir, "")
	must(t, err)
	found := strings.Join(slices.Concat(r.Problems, r.Notes), "\n")
	if r.OK != ok || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(found, s) }) {
		t.Fatalf("got %+v, want OK %v and %q", r, ok, says)
	}
	return r
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

func TestChainHoldsAcrossRotationsAndRestarts(t *testing.T) {
	dir := t.TempDir()
	for n := range 10 {
		fill(t, dir, smallFiles, n)
	}
	if r := verify(t, dir, true); r.First != 1 || r.Lines != 45 {
		t.Errorf("got %+v, want all 45 lines, since none is old enough to go", r)
	}
	fill(t, dir, Rotation{MaxFileBytes: 1000, MaxFiles: 2}, 20)
	files, err := listRotated(dir)
	must(t, err)
	if r := verify(t, dir, true); r.First == 1 || len(files) != 2 {
		t.Errorf("got %+v in %v, want the oldest gone", r, files)
	}
	must(t, os.Remove(files[0].path))
	verify(t, dir, false, "missing from the start")
}

func TestStoredFormat(t *testing.T) {
	const body = `{"v":1,"seq":1,"time":"2026-01-31T09:00:00Z","event":"call","command":"a && b","prev":""`
	line, _, err := (&Entry{Event: Call, Command: "a && b"}).encode(link{}, time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC))
	must(t, err)
	if want := body + `,"hash":"` + sum([]byte(body)) + "\"}\n"; string(line) != want {
		t.Errorf("got %s, want %s", line, want)
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, FileName), []byte(`{"v":2,"seq":"a"}`+"\n"), 0o600))
	if _, err := Open(dir, oneFile, slog.New(slog.DiscardHandler)); !errors.Is(err, errNewer) {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestAnyChangedByteShows(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	fill(t, dir, oneFile, 4)
	for range 200 {
		at, bit := random.Int(), byte(1)<<random.IntN(8)
		flip := func(data []byte) []byte { data[at%len(data)] ^= bit; return data }
		rewrite(t, filepath.Join(dir, FileName), flip)
		verify(t, dir, false)
		rewrite(t, filepath.Join(dir, FileName), flip)
	}
	verify(t, dir, true)
}

func TestMovedAndRemovedLinesShow(t *testing.T) {
	for says, order := range map[string][]int{
		"missing from the start": {1, 2}, "missing before this line": {0, 2}, "missing from the end": {0, 1}, "does not follow": {0, 1, 1, 2},
	} {
		dir := t.TempDir()
		fill(t, dir, oneFile, 3)
		rewrite(t, filepath.Join(dir, FileName), func(data []byte) (changed []byte) {
			for _, i := range order {
				changed = append(changed, bytes.SplitAfter(data, []byte("\n"))[i]...)
			}
			return changed
		})
		verify(t, dir, false, says)
		fill(t, dir, oneFile, 1)
		verify(t, dir, false)
	}
}

func TestAnchorShowsARewrite(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	fill(t, dir, oneFile, 2)
	anchor := verify(t, dir, true).Hash
	fill(t, dir, oneFile, 1)
	fill(t, other, oneFile, 3)
	for in, want := range map[string]bool{dir: true, other: false} {
		if r, err := Verify(t.Context(), in, anchor); err != nil || r.OK != want {
			t.Errorf("got %+v, %v, want OK %v", r, err, want)
		}
	}
}

func TestTornLastLine(t *testing.T) {
	for says, tear := range map[string]func([]byte) []byte{
		"dropped the 12 bytes": func(data []byte) []byte { return append(data, `{"v":1,"seq"`...) },
		"dropped the 99 bytes": func(data []byte) []byte { return append(data, make([]byte, 99)...) },
		"":                     bytes.TrimSpace,
	} {
		dir := t.TempDir()
		fill(t, dir, oneFile, 2)
		rewrite(t, filepath.Join(dir, FileName), tear)
		fill(t, dir, oneFile, 2)
		verify(t, dir, true, says)
	}
}

func TestShortWrite(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir, oneFile)
	must(t, w.Write(&Entry{Event: Call}))
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(w.size) + 20, Max: usual.Max}))
	first, second := w.Write(&Entry{Event: Call}), w.Write(&Entry{Event: Call})
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if first == nil || second == nil {
		t.Fatalf("with no room, got %v and %v", first, second)
	}
	must(t, w.Write(&Entry{Event: Call}))
	verify(t, dir, true, "2 lines could not be written")
}

func TestFileTakenFromUnderTheWriter(t *testing.T) {
	for _, take := range []func(string) error{
		os.Remove,
		func(path string) error { return os.Rename(path, path+".1") },
		func(path string) error { return os.Truncate(path, 0) },
	} {
		dir := t.TempDir()
		w := open(t, dir, oneFile)
		must(t, w.Write(&Entry{Event: Call}))
		must(t, take(w.path))
		must(t, w.Write(&Entry{Event: Call}))
		if r := verify(t, dir, false, "another program", "seq 1 to 1 are missing"); r.Last != 3 {
			t.Errorf("got %+v, want the chain to go on", r)
		}
	}
}

func TestFollowMissesNoLine(t *testing.T) {
	const writers, each = 4, 100
	dir := t.TempDir()
	w := open(t, dir, smallFiles)
	var writing sync.WaitGroup
	defer writing.Wait()
	for range writers {
		writing.Go(func() {
			for range each {
				if err := w.Write(&Entry{Event: Call}); err != nil {
					t.Error(err)
				}
				time.Sleep(4 * time.Millisecond)
			}
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var last uint64
	err := Read(ctx, dir, true, func(line Line) error {
		if last++; line.Entry.Seq != last {
			t.Fatalf("got seq %d (%v), want %d", line.Entry.Seq, line.Err, last)
		}
		if last%50 == 0 {
			verify(t, dir, true)
		}
		if last == writers*each {
			cancel()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after %d lines", err, last)
	}
}

func TestRedacted(t *testing.T) {
	hide := strings.NewReplacer("the-secret", "***").Replace
	const write = "base64 -d << 'STRANDS_EOF_1a' > f\n"
	for command, want := range map[string]string{
		"git push origin main #…":                    "git push origin main #…",
		"echo the-secret":                            "echo ***",
		"git clone https://me:p@ss@host/a@b":         "git clone https://***@host/a@b",
		"git clone https://ghp_x@host ssh://git@h/a": "git clone https://***@host ssh://git@h/a",
		"psql postgres://me:pass@db":                 "psql postgres://me:***@db",
		"curl -H 'Authorization: Bearer abc' x":      "curl -H 'Authorization: Bearer ***' x",
		"export A=1 NPM_TOKEN='abc' OWN=x && b":      "export A=1 NPM_TOKEN='***' OWN=*** && b",
		"curl h/?a=b,token=abc --password=abc":       "curl h/?a=b,token=*** --password=***",
		"TOKEN=$(git push) TOKEN=a;reboot":           "TOKEN=$(git push) TOKEN=***;reboot",
		"echo http://;reboot;@":                      "echo http://;reboot;@",
		write + "aGk=\nSTRANDS_EOF_1a":               write + "[data]\nSTRANDS_EOF_1a",
		write + "aGk…":                               write + "[data]",
		"# STRANDS_EOF_\nreboot":                     "# STRANDS_EOF_\nreboot",
	} {
		if got := (Entry{Command: command}).Redacted(hide, "OWN"); got.Command != want || got.Cut != nil {
			t.Errorf("%q became %q, want %q", command, got.Command, want)
		}
	}
	long := strings.Repeat("word ", 60)
	if got := (Entry{Event: Spawn, Command: long + "https://me:the-pa…"}).Redacted(hide); got.Command != long+"…" {
		t.Errorf("a command that the spawn check cut became %q", got.Command)
	}
	who := Entry{Client: "the-secret", Tool: "the-secret", Op: "the-secret", Rule: "the-secret", Refs: []Ref{{Ref: "the-secret"}}}
	if got := fmt.Sprint(who.Redacted(hide)); strings.Count(got, "the-secret") != 5 {
		t.Errorf("who did what was hidden: %s", got)
	}
	for _, secret := range []string{"the-secret", "http://the-pass@h"} {
		for pad := maxCommand - 20; pad <= maxCommand; pad++ {
			command := strings.Repeat(" ", pad) + secret + strings.Repeat("é", 20)
			got := Entry{Command: command}.Redacted(hide)
			if strings.Contains(got.Command, "th") || len(got.Command) > maxCommand+3 || *got.Cut != (Cut{len(hide(command)), sum([]byte(hide(command)))}) {
				t.Fatalf("after %d bytes, got %q and %+v", pad, strings.TrimSpace(got.Command), got.Cut)
			}
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	e := Entry{Event: Call, Client: "agent", Sandbox: "box", Command: "cd app && GOFLAGS=-mod=mod go test ./..."}
	w := open(b, b.TempDir(), oneFile)
	b.Run("record", func(b *testing.B) {
		for b.Loop() {
			must(b, w.Write(new(e.Redacted(strings.Clone))))
		}
	})
	b.Run("bare", func(b *testing.B) {
		file, err := os.Create(filepath.Join(b.TempDir(), "bare"))
		must(b, err)
		for line := make([]byte, e.Size()); b.Loop(); {
			_, err := file.Write(line)
			must(b, err)
		}
		must(b, file.Close())
	})
}
