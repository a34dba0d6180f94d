// Package backlog holds the newest part of a stream in bounded memory, addressed by byte offset.
package backlog

import "unicode/utf8"

// A Buffer keeps the newest bytes written to it. It is not safe for concurrent use.
type Buffer struct {
	limit int
	kept  []byte
	start int64
}

// New returns a Buffer that keeps limit bytes.
func New(limit int) *Buffer { return &Buffer{limit: limit} }

// Add appends p, and drops the oldest bytes that no longer fit.
func (b *Buffer) Add(p []byte) {
	b.kept = append(b.kept, p...)
	if over := len(b.kept) - b.limit; over > 0 {
		b.kept, b.start = b.kept[over:], b.start+int64(over)
	}
}

// SkipTo notes that the stream's bytes before offset will never come. It does nothing if they have.
func (b *Buffer) SkipTo(offset int64) {
	if offset > b.End() {
		b.kept, b.start = nil, offset
	}
}

// Bytes returns what is kept, which the caller must not change.
func (b *Buffer) Bytes() []byte { return b.kept }

// Start is the offset in the stream of the first byte that is kept.
func (b *Buffer) Start() int64 { return b.start }

// End is the offset of the next byte to be added.
func (b *Buffer) End() int64 { return b.start + int64(len(b.kept)) }

// MidLine reports whether the stream's last line lacks its newline.
func (b *Buffer) MidLine() bool { return len(b.kept) > 0 && b.kept[len(b.kept)-1] != '\n' }

// CompleteLen returns the length of p without a last UTF-8 character that is still incomplete.
func CompleteLen(p []byte) int {
	for i := max(0, len(p)-utf8.UTFMax+1); i < len(p); i++ {
		if !utf8.FullRune(p[i:]) {
			return i
		}
	}
	return len(p)
}
