package jobs

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/mask"
)

// readInPieces writes source to a buffer of limit bytes and reads it, both in random pieces.
func readInPieces(random *rand.Rand, source string, limit int, masker mask.Masker, got func(text string, at int64, chars int)) (end int64) {
	stream := backlog.New(limit)
	read := func(ended bool) (more bool) {
		r, chars := newReader(stream, masker, end, ended), 1+random.IntN(9)
		got(r.take(chars), end+r.dropped, chars)
		end = r.at
		return r.unread() > 0
	}
	for rest := source; rest != ""; {
		n := min(len(rest), random.IntN(20))
		stream.Add([]byte(rest[:n]))
		if rest = rest[n:]; random.IntN(2) == 0 {
			read(false)
		}
	}
	for more := true; more; {
		more = read(true)
	}
	return end
}

func TestEveryByteIsReadOrCounted(t *testing.T) {
	random, source := rand.New(rand.NewPCG(1, 2)), strings.Repeat("aé€😀\n", 100)
	for range 300 {
		limit := 4 + random.IntN(60)
		end := readInPieces(random, source, limit, nil, func(text string, at int64, chars int) {
			if !strings.HasPrefix(source[at:], text) || utf8.RuneCountInString(text) > chars {
				t.Fatalf("limit %d: taking %d at byte %d gave %q", limit, chars, at, text)
			}
		})
		if end != int64(len(source)) {
			t.Fatalf("limit %d: %d of %d bytes are accounted for", limit, end, len(source))
		}
	}
}

func TestNoPieceOfASecretIsRead(t *testing.T) {
	var secrets mask.Set
	secrets.Add("QWERTY-UIOP")
	random, source := rand.New(rand.NewPCG(3, 4)), strings.Repeat("key QWERTY-UIOP\n", 50)
	for range 300 {
		for _, limit := range []int{len(source), 4 + random.IntN(60)} {
			var all strings.Builder
			readInPieces(random, source, limit, mask.Masker{&secrets}, func(text string, _ int64, _ int) { all.WriteString(text) })
			if got := all.String(); limit == len(source) && got != strings.Repeat("key ***\n", 50) || limit > 11 && strings.ContainsAny(got, "QWERTY-UIOP") {
				t.Fatalf("limit %d: read %q", limit, got)
			}
		}
	}
}

func TestIncompleteCharacterWaitsForTheEnd(t *testing.T) {
	stream := backlog.New(10)
	stream.Add([]byte("a\xe2\x82"))
	before, after := newReader(stream, nil, 0, false).take(10), newReader(stream, nil, 1, true).take(10)
	if before != "a" || after != "\uFFFD" {
		t.Errorf("got %q, then %q", before, after)
	}
}
