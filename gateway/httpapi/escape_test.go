package httpapi

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/web"
)

func TestTextChunksAreWhatEncodingJSONWrites(t *testing.T) {
	pieces := []string{"é", "¢", "ܜ", "€", "😀", "\ufffd", "\u2027", "\u2028", "\u2029", "\u202a", "\u20a8", "\u3028"}
	for c := range rune(0x80) {
		pieces = append(pieces, string(c))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text strings.Builder
		for range 1 + random.IntN(12) {
			text.WriteString("plain text"[:random.IntN(2)*random.IntN(11)] + pieces[random.IntN(len(pieces))])
		}
		var want bytes.Buffer
		if err := web.NewEncoder(&want).Encode(chunkLine{Type: "chunk", Stream: "stderr", Data: text.String()}); err != nil {
			t.Fatal(err)
		}
		got := httptest.NewRecorder()
		c := &chunkWriter{reply: &ndjsonWriter{w: got}, stream: "stderr"}
		if _, err := io.WriteString(c, text.String()); err != nil || got.Body.String() != want.String() {
			t.Fatalf("%q: got %s (%v), want %s", text.String(), got.Body, err, &want)
		}
	}
}

func BenchmarkEscape(b *testing.B) {
	text := strings.Repeat("ok  \texample.com/app/internal/store\t0.412s\tcoverage: 81.5% of statements in \"./\"\n", 800)
	b.Run("ours", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for in, out := []byte(text), []byte(nil); b.Loop(); {
			out = appendEscaped(out[:0], in)
		}
	})
	b.Run("library", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for encoder := web.NewEncoder(io.Discard); b.Loop(); {
			_ = encoder.Encode(text)
		}
	})
}
