package cli

import (
	"io"
	"regexp"
	"time"
)

// suspendDelay is how long a program is given to suspend itself after Ctrl-Z.
const suspendDelay = 500 * time.Millisecond

// suspendKey matches Ctrl-Z as a terminal sends it plainly, with kitty's keyboard protocol, and with xterm's.
var suspendKey = regexp.MustCompile(`\x1a|\x1b\[(122[:\d]*;\d+(:\d)?u|27;5;122~)`)

// A resumingReader reads the user's keys, and continues a program that suspends itself on Ctrl-Z.
// No shell in the sandbox would do that, and the user's terminal would be stuck.
type resumingReader struct {
	keys   io.Reader
	resume func()
	// suspended is set if the last keys held Ctrl-Z. A program that was slow to stop is resumed by the next.
	suspended bool
}

func (r *resumingReader) Read(p []byte) (int, error) {
	n, err := r.keys.Read(p)
	if r.suspended {
		r.resume()
	}
	if r.suspended = suspendKey.Match(p[:n]); r.suspended {
		time.AfterFunc(suspendDelay, r.resume)
	}
	return n, err
}
