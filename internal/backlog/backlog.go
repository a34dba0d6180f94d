// Package backlog holds output that has not been read yet, in bounded memory.
package backlog

import (
	"strings"
	"unicode/utf8"
)

// A Buffer keeps the newest bytes written to it. It is not safe for concurrent use.
type Buffer struct {
	limit  int
	unread []byte
	// dropped counts the bytes that were lost just before unread.
	dropped int64
	closed  bool
}

// New returns a Buffer that keeps limit bytes.
func New(limit int) *Buffer { return &Buffer{limit: limit} }

// Add appends p, and drops the oldest characters that no longer fit.
func (b *Buffer) Add(p []byte) {
	b.unread = append(b.unread, p...)
	over := len(b.unread) - b.limit
	if over <= 0 {
		return
	}
	for end := min(over+utf8.UTFMax-1, len(b.unread)); over < end && !utf8.RuneStart(b.unread[over]); {
		over++
	}
	b.unread, b.dropped = b.unread[over:], b.dropped+int64(over)
}

// Close marks the end of the output. From then on, Take also returns an incomplete last character.
func (b *Buffer) Close() { b.closed = true }

// Len is the number of bytes that can be read now.
func (b *Buffer) Len() int {
	if b.closed {
		return len(b.unread)
	}
	return CompleteLen(b.unread)
}

// CompleteLen returns the length of p without a last UTF-8 character that is still incomplete.
func CompleteLen(p []byte) int {
	for i := max(0, len(p)-utf8.UTFMax+1); i < len(p); i++ {
		if !utf8.FullRune(p[i:]) {
			return i
		}
	}
	return len(p)
}

// Take removes up to chars characters from the front and returns them as UTF-8,
// with the number of bytes that were dropped between the last Take and them.
func (b *Buffer) Take(chars int) (text string, dropped int64) {
	ready, n := b.unread[:b.Len()], 0
	for ; chars > 0 && n < len(ready); chars-- {
		_, size := utf8.DecodeRune(ready[n:])
		n += size
	}
	text, dropped = strings.ToValidUTF8(string(ready[:n]), "\uFFFD"), b.dropped
	if b.unread, b.dropped = b.unread[n:], 0; len(b.unread) == 0 {
		b.unread = nil
	}
	return text, dropped
}
