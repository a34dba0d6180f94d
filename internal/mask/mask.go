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
	// cutMark ends text that was shortened, perhaps in the middle of a secret.
	cutMark = "…"
	// A value or a line of one that is shorter than this is too common to hide.
	minValueLen = 4
	minLineLen  = 12
)

// A Set holds secrets. The zero value is empty, and it is safe for concurrent use.
type Set struct {
	// Max is how many values and lines the set holds before it drops the oldest. Zero is no limit.
	Max int

	mu     sync.RWMutex
	values []string // guarded by mu; replaced, never changed
}

// Add hides each value from now on. The longer lines of a value are also hidden
// alone, since a viewer may put a number before each.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = s.extend(s.values, values)
}

// Replace hides values from now on, and forgets all others.
func (s *Set) Replace(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = s.extend(nil, values)
}

// Remove stops hiding a value of one line.
func (s *Set) Remove(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = slices.DeleteFunc(slices.Clone(s.values), func(v string) bool { return v == value })
}

func (s *Set) extend(list, values []string) []string {
	list = slices.Clip(list)
	add := func(value string, minLen int) {
		if value = strings.TrimSpace(value); len(value) >= minLen && !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	for _, value := range values {
		for line := range strings.Lines(value) {
			add(line, minLineLen)
		}
		add(value, minValueLen)
		if s.Max > 0 {
			list = list[max(0, len(list)-s.Max):]
		}
	}
	return list
}

// A Masker hides the secrets of several sets, including those that are added later.
type Masker []*Set

func (m Masker) list() (values []string) {
	for _, s := range m {
		s.mu.RLock()
		values = append(values, s.values...)
		s.mu.RUnlock()
	}
	return values
}

// Text returns text with its secrets hidden. The start of a secret is hidden
// too where "…" follows it, since that is how text is marked as cut.
func (m Masker) Text(text string) string {
	values := m.list()
	if len(values) == 0 {
		return text
	}
	masked, _ := hide(values, text, 0, len(text))
	return masked
}

// Whole is Text for secrets that the reader of text may be guessing at. It hides no
// part of one, since that would confirm a guess piece by piece.
func (m Masker) Whole(text string) string {
	parts := strings.Split(text, cutMark)
	for i, part := range parts {
		parts[i] = m.Text(part)
	}
	return strings.Join(parts, cutMark)
}

// hide returns text[from:until] masked, and where it got to: beyond until if a
// secret that begins before it goes on. What lies before from is a mark already.
func hide(values []string, text string, from, until int) (string, int) {
	var found [][2]int
	for _, value := range values {
		for at := 0; ; at++ {
			i := strings.Index(text[at:], value[:minValueLen])
			if at += i; i < 0 || at >= until {
				break
			}
			if n := matchLen(text[at:], value); n > 0 {
				found = append(found, [2]int{at, at + n})
			}
		}
	}
	if len(found) == 0 {
		return text[from:max(from, until)], max(from, until)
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

// matchLen returns the length of secret if text starts with it, the length of
// what is left of it if it was cut there, and otherwise 0.
func matchLen(text, secret string) int {
	if strings.HasPrefix(text, secret) {
		return len(secret)
	}
	text = text[:min(len(text), len(secret)+len(cutMark))]
	if start, _, isCut := strings.Cut(text, cutMark); isCut && strings.HasPrefix(secret, start) {
		return len(start)
	}
	return 0
}

// A Writer hides secrets however the writes divide them. It holds back only
// what could be the start of one, until Flush.
type Writer struct {
	masker Masker
	to     io.Writer
	// held is the text that is not yet passed on. A mark has already been written
	// in place of its first bytes, and hidden is how many those are.
	held   string
	hidden int
}

// Writer returns a Writer that passes on to w.
func (m Masker) Writer(w io.Writer) *Writer { return &Writer{masker: m, to: w} }

func (w *Writer) Write(p []byte) (int, error) {
	values := w.masker.list()
	if len(values) == 0 && w.held == "" {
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
func (w *Writer) Flush() error { return w.pass(w.masker.list(), len(w.held)) }

func (w *Writer) pass(values []string, until int) error {
	masked, reached := hide(values, w.held, w.hidden, until)
	w.held, w.hidden = w.held[until:], reached-until
	if masked == "" {
		return nil
	}
	_, err := io.WriteString(w.to, masked)
	return err
}
