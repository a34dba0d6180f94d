package credentials

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func inParts(parts ...string) io.Reader {
	var readers []io.Reader
	for _, part := range parts {
		readers = append(readers, strings.NewReader(part))
	}
	return io.MultiReader(readers...)
}

// beforeBreak returns what is passed on of a reply that breaks off after parts.
func beforeBreak(framed bool, parts ...string) string {
	passed, _ := io.ReadAll(newScrubber(token).reader(io.MultiReader(inParts(parts...), iotest.ErrReader(errors.New("broken"))), framed))
	return string(passed)
}

func TestScrubbingDoesNotDependOnReads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, token := range []string{token, `user:p"ss<w>rd!`} {
		secrets := []string{token, url.QueryEscape(token), strings.NewReplacer("/", `\/`, `"`, `\"`, "<", `\u003c`, ">", `\u003e`).Replace(token)}
		others := []string{token[:7], token[3:] + " ", "\n", "é", strings.Repeat("a", 200)}
		for range 500 {
			var text, want string
			for range random.IntN(8) {
				if secret := secrets[random.IntN(len(secrets))]; random.IntN(2) == 0 {
					text, want = text+secret, want+strings.Repeat("*", len(secret))
				} else {
					other := others[random.IntN(len(others))]
					text, want = text+other, want+other
				}
			}
			var parts []string
			for part := range slices.Chunk([]byte(text), 1+random.IntN(40)) {
				parts = append(parts, string(part))
			}
			if err := iotest.TestReader(newScrubber(token).reader(inParts(parts...), false), []byte(want)); err != nil {
				t.Fatalf("%q: %v", parts, err)
			}
		}
	}
}

func TestAPartlyRightGuessIsTreatedAsAWrongOne(t *testing.T) {
	for n := 1; n < len(token); n++ {
		for _, guess := range []string{token[:n], token[:n-1] + "Z", strings.Repeat("Z", n)} {
			if got := beforeBreak(false, "said ", guess); got != "said " {
				t.Errorf("at the end of a part, %q gave %q", guess, got)
			}
			if text := guess + "… " + guess + "\n"; beforeBreak(false, text) != text {
				t.Errorf("%q became %q", text, beforeBreak(false, text))
			}
		}
	}
}

func TestLittleIsHeldBack(t *testing.T) {
	for _, event := range []string{"data: a\n\n", `{"a":"b"}`, "[1]"} {
		if got := beforeBreak(false, event); got != event {
			t.Errorf("of %q, %q passed", event, got)
		}
	}
	if got, want := len(beforeBreak(false, strings.Repeat("a", 1<<20))), 1<<20-maxEscapeLen*len(token); got != want {
		t.Errorf("of one long word, %d bytes passed, want %d", got, want)
	}
}

func TestAWSFramesPassWhole(t *testing.T) {
	frame := func(payload string) string {
		return string(binary.BigEndian.AppendUint32(nil, uint32(minFrameSize+len(payload)))) + "preludes" + payload + "csum"
	}
	second := frame(token)
	if got, want := beforeBreak(true, frame("one")+second[:20], second[20:], second[:20]), frame("one")+frame(hidden); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, err := io.ReadAll(newScrubber(token).reader(inParts("this is no frame: "+token[:9], token[9:]), true)); err == nil || len(got) > 0 {
		t.Errorf("text gave %q, %v", got, err)
	}
}

func TestTokenAsAHeadersName(t *testing.T) {
	header := http.Header{"X-Sk-Secret": {"1"}, "X-Kept": {"1"}}
	if newScrubber("sk-secret").header(header); len(header) != 1 || header.Get("X-Kept") == "" {
		t.Errorf("got %v", header)
	}
}
