package clip

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestAnySplitKeepsTheSameEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("a\né€😀")
	for range 2000 {
		limit := 1 + random.IntN(20)
		text := make([]rune, random.IntN(30*limit))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		b := New(limit)
		for rest := []byte(string(text)); len(rest) > 0; {
			n, _ := b.Write(rest[:min(len(rest), 1+random.IntN(10*limit))])
			rest = rest[n:]
		}
		want := string(text)
		if len(text) > limit {
			head, tail := string(text[:limit/2]), string(text[len(text)-limit+limit/2:])
			want = fmt.Sprintf("%s\n[sandgate: %d of %d bytes cut here; to see them, send the output to a file]\n%s", head, len(want)-len(head+tail), len(want), tail)
		}
		if got, cut := b.Text(); got != want || cut != (len(text) > limit) {
			t.Fatalf("limit %d: got %q, %t; want %q", limit, got, cut, want)
		}
	}
}
