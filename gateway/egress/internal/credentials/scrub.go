package credentials

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// minTokenLen is the length below which a token is too common a text to hide.
	minTokenLen = 4
	// maxEscapeLen is how long an escape can make one character, as in \u003c.
	maxEscapeLen = 6

	// awsEventStream is the type of Bedrock's streamed replies. Each frame starts with its length.
	awsEventStream             = "application/vnd.amazon.eventstream"
	minFrameSize, maxFrameSize = 16, 32 << 20
)

// A scrubber overwrites a token with as many asterisks, so that a body keeps its length.
//
// A sandbox can have an API repeat any text, and watch what comes back and when. So only a whole token
// is overwritten, and what is held back never depends on how much of the token it matches. Package mask
// does otherwise on both counts, which here would confirm a guess one character at a time.
type scrubber struct {
	// spellings are the token as it is, and as a URL or JSON would hold it.
	spellings [][]byte
	// mayHold reports whether a token of this kind can hold a character, and maxLen bounds its spellings.
	mayHold func(rune) bool
	maxLen  int
}

func newScrubber(token string) *scrubber {
	s := &scrubber{mayHold: isUsualInToken}
	if len(token) < minTokenLen {
		return s
	}
	if s.maxLen = maxEscapeLen * len(token); strings.ContainsFunc(token, func(c rune) bool { return !isUsualInToken(c) }) {
		s.mayHold = func(c rune) bool { return c > ' ' && c <= '~' }
	}
	quoted, _ := json.Marshal(token)
	inJSON := string(quoted[1 : len(quoted)-1])
	spellings := []string{token, url.QueryEscape(token), url.PathEscape(token), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
	slices.Sort(spellings)
	for _, spelling := range slices.Compact(spellings) {
		s.spellings = append(s.spellings, []byte(spelling))
	}
	return s
}

// isUsualInToken reports whether c belongs to RFC 6750's bearer tokens, or to their escapes.
func isUsualInToken(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || strings.ContainsRune(`-._~+/=%\`, c)
}

func (s *scrubber) overwrite(data []byte) {
	for _, spelling := range s.spellings {
		for rest := data; ; {
			i := bytes.Index(rest, spelling)
			if i < 0 {
				break
			}
			rest = rest[i+copy(rest[i:], bytes.Repeat([]byte("*"), len(spelling))):]
		}
	}
}

func (s *scrubber) text(text string) string {
	data := []byte(text)
	s.overwrite(data)
	return string(data)
}

func (s *scrubber) header(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = s.text(value)
		}
		// The letter case of a name is not kept.
		if slices.ContainsFunc(s.spellings, func(spelling []byte) bool {
			return strings.Contains(strings.ToLower(name), strings.ToLower(string(spelling)))
		}) {
			delete(header, name)
		}
	}
}

// beforeLastWord returns the length of data without an end that could be the start of any token like this one.
// An event ends with a newline, and JSON with a bracket, so neither waits.
func (s *scrubber) beforeLastWord(data []byte) (int, error) {
	n := len(data)
	for n > 0 && len(data)-n < s.maxLen && s.mayHold(rune(data[n-1])) {
		n--
	}
	return n, nil
}

// wholeFrames returns the length of the complete frames of an AWS event stream that data starts with.
func wholeFrames(data []byte) (n int, err error) {
	for len(data)-n >= minFrameSize {
		size := binary.BigEndian.Uint32(data[n:])
		if size < minFrameSize || size > maxFrameSize {
			return n, errors.New("the reply is not the event stream that it claims to be")
		}
		if int(size) > len(data)-n {
			break
		}
		n += int(size)
	}
	return n, nil
}

// reader returns body scrubbed, however its reads divide the token.
func (s *scrubber) reader(body io.Reader, framed bool) io.Reader {
	if framed {
		return &scrubbedBody{scrubber: s, body: body, settled: wholeFrames}
	}
	return &scrubbedBody{scrubber: s, body: body, settled: s.beforeLastWord}
}

type scrubbedBody struct {
	scrubber *scrubber
	body     io.Reader
	// settled returns how much of the buffer can be passed on before more is read.
	settled func([]byte) (int, error)
	// buffer is scrubbed. Its first ready bytes are settled, and err follows them.
	buffer bytes.Buffer
	ready  int
	err    error
}

func (b *scrubbedBody) Read(p []byte) (int, error) {
	for b.ready == 0 && b.err == nil && len(p) > 0 {
		n, err := b.body.Read(p)
		from := max(0, b.buffer.Len()-b.scrubber.maxLen)
		b.buffer.Write(p[:n])
		b.scrubber.overwrite(b.buffer.Bytes()[from:])
		switch b.ready, b.err = b.settled(b.buffer.Bytes()); {
		case errors.Is(err, io.EOF):
			b.ready, b.err = b.buffer.Len(), io.EOF
		case err != nil: // A reply that breaks off may do so within the token, so its last word is dropped.
			b.err = err
		}
	}
	n := copy(p, b.buffer.Next(min(len(p), b.ready)))
	if b.ready -= n; b.ready > 0 {
		return n, nil
	}
	return n, b.err
}
