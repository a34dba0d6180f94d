package screen

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// render writes output in pieces of the given size.
func render(t *testing.T, output string, size int) string {
	var shown strings.Builder
	w := NewWriter(&shown)
	for rest := output; rest != ""; rest = rest[min(size, len(rest)):] {
		if _, err := w.Write([]byte(rest[:min(size, len(rest))])); err != nil {
			t.Fatal(err)
		}
		if len(w.Pending()) > 2*window {
			t.Fatalf("%d bytes are held", len(w.Pending()))
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return shown.String()
}

func TestWhatIsFinallyShown(t *testing.T) {
	var frames strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&frames, "\r\x1b[32mstep %d\x1b[0m", i)
		if i == 2000 {
			frames.WriteString("\nwarning: half way\n")
		}
	}
	plain := strings.Repeat("a\tline é \xff\x00\n", 9000)
	for output, want := range map[string]string{
		frames.String():                         "step 2000\nwarning: half way\nstep 3999",
		plain:                                   plain,
		"one\r\ntwo\r\n":                        "one\ntwo\n",
		"longer\rab\n":                          "abnger\n",
		"longer\rab\x1b[K\n":                    "ab\n",
		"éé€x\r€a":                              "€a€x",
		"50%\x1b[2K\x1b[1G100%":                 "100%",
		"abcd\b\b\x1b[1K":                       "  cd",
		"|\b/\b-\bdone\n\b\bnext":               "done\nnext",
		"a 1\nb 1\n\x1b[2Aa 2\nb 2\nend":        "a 2\nb 2\nend",
		"keep\nx\ny\n\x1b[2F\x1b[Jz\n":          "keep\nz\n",
		"\x1b]8;;http://h\x1b\\link\x1b]8;;\a.": "link.",
		"\x1b]0;no end\nstill here":             "\nstill here",
		"\x1b[?25la\x1b(B\x1b7b\x1b[?25h":       "ab",
		"before\n\x1b[2J\x1b[Hafter":            "before\nafter",
		"a\x1b[999999999Cb\x1b[999999999Ac":     "abc",
	} {
		for _, size := range []int{1, 7, 1 << 20} {
			if got := render(t, output, size); got != want {
				t.Errorf("%.80q in pieces of %d: got %.80q, want %.80q", output, size, got, want)
			}
		}
	}
}

func TestAnyBytesGiveNoMoreThanCameIn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"\x1b", "[", "]", "\r", "\n", "\b", "1", "2", "A", "B", "C", "D", "G", "J", "K", "é", "\xff", "text"}
	for range 3000 {
		var output strings.Builder
		for range random.IntN(60) {
			output.WriteString(parts[random.IntN(len(parts))])
		}
		if got := render(t, output.String(), 1+random.IntN(9)); len(got) > output.Len() || strings.ContainsAny(got, "\x1b\r\b") {
			t.Fatalf("%q became %q", output.String(), got)
		}
	}
}
