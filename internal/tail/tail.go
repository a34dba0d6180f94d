// Package tail keeps the end of a process's standard error, for an error message.
package tail

import (
	"cmp"
	"io"
	"strings"
	"sync"
)

// A Buffer keeps the last bytes written to it. It is safe for concurrent use.
type Buffer struct {
	// Size is how many bytes are kept. Zero means 400, a few lines.
	Size int

	mu   sync.Mutex
	end  []byte    // guarded by mu
	next io.Writer // guarded by mu; set by Forward
}

// Write never fails, so that a broken log does not stop the process that writes.
func (b *Buffer) Write(p []byte) (int, error) {
	size := cmp.Or(b.Size, 400)
	b.mu.Lock()
	b.end = append(b.end, p[max(0, len(p)-size):]...)
	b.end = b.end[max(0, len(b.end)-size):]
	next := b.next
	b.mu.Unlock()
	if next != nil {
		_, _ = next.Write(p)
	}
	return len(p), nil
}

// Forward copies all later writes to w, unless w is nil.
func (b *Buffer) Forward(w io.Writer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.next = w
}

// String returns what was kept, as one line of valid UTF-8.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(b.end), "")), " ")
}
