// Package batch joins the writes to a connection. The SSH library sends each large packet in two or three
// writes, and each costs a system call and wakes the peer.
package batch

import (
	"io"
	"sync"
)

const (
	// large is the size from which a write is likely to have another behind it. It is that of the library's buffer.
	large = 4096
	// maxQueued is how much may be queued before Write waits.
	maxQueued = 256 << 10
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// A Writer passes on a small write at once, unless others are queued. It queues a large one for a goroutine,
// which writes all that has gathered by the time it runs. Nothing waits for a timer or for Flush.
// An error is returned by every later call. Only one goroutine may call Write at a time.
type Writer struct {
	to io.Writer

	mu      sync.Mutex
	changed sync.Cond
	queued  *[]byte // nil if nothing is; guarded by mu, as are sending and err
	sending bool
	err     error
}

// NewWriter returns a Writer that passes on to w.
func NewWriter(w io.Writer) *Writer {
	b := &Writer{to: w}
	b.changed.L = &b.mu
	return b
}

func (w *Writer) Write(p []byte) (int, error) {
	queued, err := w.enqueue(p)
	switch {
	case err != nil:
		return 0, err
	case queued:
		return len(p), nil
	}
	return w.to.Write(p)
}

// enqueue reports false if p is to be written at once.
func (w *Writer) enqueue(p []byte) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.queued != nil && len(*w.queued) >= maxQueued {
		w.changed.Wait()
	}
	if w.err != nil || !w.sending && len(p) < large {
		return false, w.err
	}
	if w.queued == nil {
		w.queued = buffers.Get().(*[]byte)
		*w.queued = (*w.queued)[:0]
	}
	*w.queued = append(*w.queued, p...)
	if !w.sending {
		w.sending = true
		go w.send()
	}
	return true, nil
}

func (w *Writer) send() {
	for data := w.dequeue(nil); data != nil; {
		_, err := w.to.Write(*data)
		buffers.Put(data)
		data = w.dequeue(err)
	}
}

// dequeue takes the result of the last write, and returns what to write next, or nil.
func (w *Writer) dequeue(err error) (data *[]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		data = w.queued
	}
	w.queued, w.sending, w.err = nil, data != nil, err
	w.changed.Broadcast()
	return data
}

// Flush waits until what is queued has been written.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.sending {
		w.changed.Wait()
	}
	return w.err
}
