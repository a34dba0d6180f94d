package mask

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	var s Set
	s.Add("hunter2", "ter2go", "no", "first-line-of-key\nsecond-line-of-key\n")
	for text, want := range map[string]string{
		"a hunter2 b hunter2":        "a *** b ***",
		"hunter2go!":                 "***!",
		"cut: hunte…, hun…, hunk…":   "cut: ***…, hun…, hunk…",
		"no hunter":                  "no hunter",
		"     2\tsecond-line-of-key": "     2\t***",
	} {
		if got := (Masker{&s}).Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAWriterHidesWhatTextDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = "ab"[random.IntN(2)]
		}
		return string(b)
	}
	for range 2000 {
		var s Set
		secret, text := word(4+random.IntN(3)), word(random.IntN(60))
		s.Add(secret, word(7))
		var got strings.Builder
		w := Masker{&s}.Writer(&got)
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 9))
			_, _ = w.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if err := w.Flush(); err != nil || got.String() != (Masker{&s}).Text(text) || strings.Contains(got.String(), secret) {
			t.Fatalf("%q with %q: got %q (%v), want %q", text, s.values, got.String(), err, (Masker{&s}).Text(text))
		}
	}
}

func TestLogger(t *testing.T) {
	var s Set
	var out strings.Builder
	log := Masker{&s}.Logger(slog.New(slog.NewJSONHandler(&out, nil)))
	s.Add("hunter2")
	log.With("a", "hunter2").Info("hunter2", "b", errors.New("hunter2"), "c", []string{"hunter2"}, "n", 3)
	if got := out.String(); strings.Contains(got, "hunter2") || strings.Count(got, Mark) != 4 || !strings.Contains(got, `"n":3`) {
		t.Error(got)
	}
}

func TestOnlyASetWithAMaxForgets(t *testing.T) {
	unbounded, bounded := &Set{}, &Set{Max: 100}
	var lines strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&lines, "line number %d\n", i)
	}
	for set, want := range map[*Set]string{unbounded: Mark, bounded: "hunter2"} {
		set.Add("hunter2", lines.String())
		if m := (Masker{set}); m.Text("hunter2") != want || m.Text(lines.String()) != Mark+"\n" {
			t.Errorf("with Max %d, the first secret became %q, want %q, and the last must be hidden", set.Max, m.Text("hunter2"), want)
		}
	}
}

func TestWholeConfirmsNoPrefix(t *testing.T) {
	var set Set
	set.Add("secret-token")
	if got, want := (Masker{&set}).Whole("secret… secrex… secret-token…"), "secret… secrex… ***…"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
