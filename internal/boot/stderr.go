package boot

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	tailSize = 1 << 10
	// stderrLag is how far standard error may trail the end of standard output.
	stderrLag = 100 * time.Millisecond
)

// A stderrTail keeps the end of a shell's standard error until it is redirected.
type stderrTail struct {
	mu   sync.Mutex
	tail []byte
	next io.Writer // set by redirect
}

func (s *stderrTail) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		return s.next.Write(p)
	}
	s.tail = tailOf(append(s.tail, tailOf(p)...))
	return len(p), nil
}

func (s *stderrTail) redirect(to io.Writer) {
	if to == nil {
		to = io.Discard
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next, s.tail = to, nil
}

// explain adds the tail to err, quoted because the sandbox wrote it.
func (s *stderrTail) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := lastWords(s.tail); last != "" {
		return fmt.Errorf("%w; stderr: %q", err, last)
	}
	return err
}

func tailOf(p []byte) []byte { return p[max(0, len(p)-tailSize):] }

func lastWords(p []byte) string { return string(bytes.TrimSpace(tailOf(p))) }
