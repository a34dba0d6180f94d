package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func TestChunksKeepEveryByteAndWholeCharacters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "\n", "\x00", "é", "€", "😀", "\ufffd", "\xff", "\xf0\x9f", "\x80"}
	for round := range 500 {
		var want []byte
		for range 30 {
			want = append(want, pieces[random.IntN(7+round%2*3)]...)
		}
		recorder := httptest.NewRecorder()
		c := &chunkWriter{reply: &ndjsonWriter{w: recorder}, stream: "stdout"}
		for rest := want; len(rest) > 0; {
			n, err := c.Write(rest[:min(len(rest), 1+random.IntN(5))])
			if err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		if err := c.send(c.partial); err != nil {
			t.Fatal(err)
		}
		var got []byte
		for text := range bytes.Lines(recorder.Body.Bytes()) {
			var line chunkLine
			if err := json.Unmarshal(text, &line); err != nil {
				t.Fatal(err)
			}
			if line.Exact == nil {
				line.Exact = []byte(line.Data)
			} else if utf8.Valid(want) {
				t.Fatalf("a character of %q was split: %s", want, text)
			}
			got = append(got, line.Exact...)
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestBrokenDownloadNeverLooksComplete(t *testing.T) {
	for _, size := range []int{0, 10, 1 << 20} {
		server := httptest.NewServer(handler(func(w http.ResponseWriter, _ *http.Request) error {
			return download(w, io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(errors.New("link lost"))))
		}))
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		if response, err := server.Client().Do(request); err == nil {
			_, err = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			if err == nil && response.StatusCode == http.StatusOK {
				t.Errorf("a download that broke after %d bytes looked complete", size)
			}
		}
		server.Close()
	}
}

func TestEveryRouteIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range new(door).routes() {
		if !strings.Contains(string(manual), "`"+r.method+" "+r.path) {
			t.Errorf("docs/api.md lacks %s %s", r.method, r.path)
		}
	}
}
