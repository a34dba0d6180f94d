// Package mask hides secrets in text.
package mask

import (
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	// Mark stands where a secret was.
	Mark = "***"
	// shortestValue is the length below which a value is too common to hide.
	shortestValue = 4
	// most bounds a Set. Past it, the oldest value goes.
	most = 1024
)

// A Set holds secrets. The zero value is empty, and it is safe for concurrent use.
type Set struct {
	mu     sync.RWMutex
	values []string // guarded by mu; replaced, never changed
}

// Add hides each value from now on. The longer lines of a value are also hidden
// alone, since a viewer may number them.
func (s *Set) Add(values ...string) {
	const shortestLine = 12
	s.mu.Lock()
	defer s.mu.Unlock()
	add := func(value string, shortest int) {
		if value = strings.TrimSpace(value); len(value) >= shortest && !slices.Contains(s.values, value) {
			s.values = append(slices.Clip(s.values[max(0, len(s.values)+1-most):]), value)
		}
	}
	for _, value := range values {
		for line := range strings.Lines(value) {
			add(line, shortestLine)
		}
		add(value, shortestValue)
	}
}

// AddAll hides from now on all that other hides.
func (s *Set) AddAll(other *Set) { s.Add(other.list()...) }

func (s *Set) list() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.values
}

// Text returns text with its secrets hidden.
func (s *Set) Text(text string) string {
	values := s.list()
	if !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(text, value) }) {
		return text
	}
	masked, _ := hide(values, text, 0, len(text))
	return masked
}

// hide returns text[from:until] masked, and where it got to: beyond until if a
// secret that begins before it goes on. What lies before from is a mark already.
func hide(values []string, text string, from, until int) (string, int) {
	var found [][2]int
	for _, value := range values {
		for at := 0; ; at++ {
			i := strings.Index(text[at:], value)
			if at += i; i < 0 || at >= until {
				break
			}
			found = append(found, [2]int{at, at + len(value)})
		}
	}
	slices.SortFunc(found, func(a, b [2]int) int { return a[0] - b[0] })
	var b strings.Builder
	for _, span := range found {
		if span[0] >= from {
			b.WriteString(text[from:span[0]] + Mark)
		}
		from = max(from, span[1])
	}
	b.WriteString(text[from:max(from, until)])
	return b.String(), max(from, until)
}

// A Writer hides secrets however the writes divide them. It holds back only
// what could be the start of one, until Flush.
type Writer struct {
	set *Set
	to  io.Writer
	// held is not yet written, but for its first hidden bytes, which a mark stands for.
	held   string
	hidden int
}

// Writer returns a Writer that passes on to w.
func (s *Set) Writer(w io.Writer) *Writer { return &Writer{set: s, to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	values := w.set.list()
	if len(values) == 0 {
		return w.to.Write(p)
	}
	w.held += string(p)
	sure := len(w.held)
	for _, value := range values {
		for i := max(0, len(w.held)-len(value)+1); i < sure; i++ {
			if strings.HasPrefix(value, w.held[i:]) {
				sure = i
			}
		}
	}
	return len(p), w.pass(values, sure)
}

// Flush writes what is held back.
func (w *Writer) Flush() error { return w.pass(w.set.list(), len(w.held)) }

func (w *Writer) pass(values []string, until int) error {
	masked, reached := hide(values, w.held, w.hidden, until)
	w.held, w.hidden = w.held[until:], reached-until
	if masked == "" {
		return nil
	}
	_, err := io.WriteString(w.to, masked)
	return err
}
