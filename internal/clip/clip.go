// Package clip keeps the head and tail of output of any length, in bounded memory.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Buffer is an io.Writer that never fails.
type Buffer struct {
	limit int
	// head is the first bytes written, and tail the last of those after it. Each
	// has room for more than limit characters.
	head, tail []byte
	total      int64
}

// New returns a Buffer that keeps limit characters.
func New(limit int) *Buffer { return &Buffer{limit: limit} }

func (b *Buffer) Write(p []byte) (int, error) {
	room := (b.limit + 1) * utf8.UTFMax
	b.total += int64(len(p))
	n := min(len(p), room-len(b.head))
	b.head = append(b.head, p[:n]...)
	rest := p[max(n, len(p)-room):]
	if len(b.tail)+len(rest) > 2*room {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)+len(rest)-room:]...)
	}
	b.tail = append(b.tail, rest...)
	return len(p), nil
}

// Text returns what was kept, as UTF-8, with a line in place of what was cut.
func (b *Buffer) Text() (text string, cut bool) {
	// If bytes were dropped between head and tail, each is longer than what is kept of it below.
	all := append(b.head[:len(b.head):len(b.head)], b.tail...)
	if utf8.RuneCount(all) <= b.limit {
		return valid(all), false
	}
	head, tail := 0, len(all)
	for range b.limit / 2 {
		_, size := utf8.DecodeRune(all[head:])
		head += size
	}
	for range b.limit - b.limit/2 {
		_, size := utf8.DecodeLastRune(all[:tail])
		tail -= size
	}
	left := b.total - int64(head+len(all)-tail)
	return fmt.Sprintf("%s\n[sandgate: %d of %d bytes cut here; to see them, send the output to a file]\n%s", valid(all[:head]), left, b.total, valid(all[tail:])), true
}

func valid(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
