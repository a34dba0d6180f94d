package recordings

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/wire"
)

func start(t *testing.T, s *Store, id string) *Recording {
	t.Helper()
	var secrets mask.Set
	secrets.Add("known-secret")
	r, err := s.Start(Options{ID: id, Masker: mask.Masker{&secrets}, SecretNames: []string{"MINE"}, Now: time.Now})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// finish closes r, and returns the data of its events by their kind.
func finish(t *testing.T, r *Recording) map[string][]string {
	t.Helper()
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(r.file.Name())
	if err != nil {
		t.Fatal(err)
	}
	data, last := map[string][]string{}, 0.0
	for _, line := range slices.Collect(strings.Lines(string(text)))[1:] {
		var at float64
		var kind, value string
		if err := json.Unmarshal([]byte(line), &[]any{&at, &kind, &value}); err != nil || at < last {
			t.Fatalf("the line %q is out of order, or: %v", line, err)
		}
		data[kind], last = append(data[kind], value), at
	}
	return data
}

func TestOutputIsMaskedHoweverItIsDivided(t *testing.T) {
	const shown = "né 世界 known-secret \x1b[0m NPM_TOKEN=abc MINE=x https://u:pw@example.com Authorization: Bearer abc "
	const kept = "né 世界 *** \x1b[0m NPM_TOKEN=*** MINE=*** https://***@example.com Authorization: Bearer *** "
	s, random := NewStore(t.TempDir(), MaxEach, MaxTotal), rand.New(rand.NewPCG(1, 2))
	for i, c := range []struct {
		end         string
		lines, step int
	}{{"\r\n", 20, 2}, {"\r\n世界é\r\n", 50, 9}, {"\r\n", 50, 500}, {"", 1500, 8}, {"", 1500, 30000}} {
		r := start(t, s, fmt.Sprint(i))
		for rest := []byte(strings.Repeat(shown+c.end, c.lines)); len(rest) > 0; {
			n, _ := r.Write(rest[:min(len(rest), 1+random.IntN(c.step))])
			rest = rest[n:]
		}
		if got := strings.Join(finish(t, r)["o"], ""); got != strings.Repeat(kept+c.end, c.lines) {
			t.Errorf("%+v: the recording differs in %.300q", c, strings.ReplaceAll(got, kept+c.end, ""))
		}
	}
}

func TestKeysAndSizesKeepTheirOwnEvents(t *testing.T) {
	r := start(t, NewStore(t.TempDir(), MaxEach, MaxTotal), "id")
	keys := []string{"$ ", "l", "s", "\r\n", "$ "}
	for i, key := range keys {
		_, _ = r.Write([]byte(key))
		if i%4 == 0 {
			r.Resize(wire.WindowSize{Rows: 50, Columns: uint16(100 + i)})
		}
	}
	if got := finish(t, r); !slices.Equal(got["o"], keys) || !slices.Equal(got["r"], []string{"100x50", "104x50"}) {
		t.Errorf("got %q", got)
	}
}

func TestRecordingsAreBounded(t *testing.T) {
	const each, total = 64 << 10, 200 << 10
	dir := t.TempDir()
	for gateway := range 2 {
		s := NewStore(dir, each, total)
		open := start(t, s, fmt.Sprint("open", gateway))
		for i := range 5 {
			r := start(t, s, fmt.Sprint(gateway, "-", i))
			for range 100 {
				_, _ = r.Write([]byte(strings.Repeat("x", 1000) + "\n"))
			}
			if got := finish(t, r); len(got["m"]) != 1 || len(got["o"]) < 40 {
				t.Errorf("got %d lines and the markers %q, want over 40 and one marker", len(got["o"]), got["m"])
			}
		}
		finish(t, open) // It is the oldest, and must have been spared.
		files, _ := os.ReadDir(filepath.Join(dir, Dir))
		var sum int64
		for _, f := range files {
			info, _ := f.Info()
			if sum += info.Size(); info.Size() > each || sum > total {
				t.Errorf("%s has %d bytes, which makes %d in all", f.Name(), info.Size(), sum)
			}
		}
	}
}
