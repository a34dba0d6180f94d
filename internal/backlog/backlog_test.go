package backlog

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEveryByteIsReadOrCounted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := strings.Repeat("aé€😀\n", 100)
	for range 300 {
		limit := 4 + random.IntN(60)
		b, at := New(limit), 0
		take := func() {
			chars := 1 + random.IntN(9)
			text, dropped := b.Take(chars)
			at += int(dropped)
			if !strings.HasPrefix(source[at:], text) || utf8.RuneCountInString(text) > chars {
				t.Fatalf("limit %d: Take(%d) at byte %d gave %q", limit, chars, at, text)
			}
			at += len(text)
		}
		for rest := source; rest != ""; {
			n := min(len(rest), random.IntN(20))
			b.Add([]byte(rest[:n]))
			rest = rest[n:]
			if b.Len() > limit {
				t.Fatalf("holds %d bytes, over the limit of %d", b.Len(), limit)
			}
			if random.IntN(2) == 0 {
				take()
			}
		}
		for b.Close(); b.Len() > 0; {
			take()
		}
		if at != len(source) {
			t.Fatalf("limit %d: %d of %d bytes are accounted for", limit, at, len(source))
		}
	}
}

func TestIncompleteCharacterWaitsForClose(t *testing.T) {
	b := New(10)
	b.Add([]byte("a\xe2\x82"))
	before, _ := b.Take(10)
	b.Close()
	if after, _ := b.Take(10); before != "a" || after != "\uFFFD" {
		t.Errorf("got %q, then %q", before, after)
	}
}
