package recordings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/backlog"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// maxHeldBytes and maxHeldEvents bound what waits for the end of its line.
	maxHeldBytes  = 64 << 10
	maxHeldEvents = 4096
	// lineTail is how far from the end of an overlong line a place to cut it is looked for.
	lineTail = 4 << 10
)

// Options describe a recording.
type Options struct {
	// ID is that of the call in the record.
	ID       string
	Terminal wire.Terminal
	// Masker and SecretNames say what is secret, beside what has the form of a credential.
	Masker      mask.Masker
	SecretNames []string
	Now         func() time.Time
}

// A Recording is one asciicast file that is being written. It is safe for concurrent use.
type Recording struct {
	store   *Store
	options Options
	began   time.Time

	mu     sync.Mutex
	file   *os.File
	masked *mask.Writer
	// held is the output whose line has not ended, and events divides it by when it came.
	// A credential is recognised only in a whole line.
	held   []byte
	events []event
	size   int64
	// stopped is set at a bound, at Close, or by a failed write, which is then err.
	stopped bool
	err     error
}

// An event is length bytes of output or, if resize is set, a change of size.
type event struct {
	at     time.Duration
	length int
	resize string
}

type header struct {
	Version   int               `json:"version"`
	Width     uint16            `json:"width"`
	Height    uint16            `json:"height"`
	Timestamp int64             `json:"timestamp"`
	Env       map[string]string `json:"env"`
}

// Start begins a recording, which the caller must close.
func (s *Store) Start(o Options) (*Recording, error) {
	f, err := s.create(o.ID)
	if err != nil {
		return nil, err
	}
	r := &Recording{store: s, options: o, began: o.Now(), file: f}
	r.masked = o.Masker.Writer(holder{r})
	if err := json.NewEncoder(f).Encode(header{
		Version: 2, Width: o.Terminal.Size.Columns, Height: o.Terminal.Size.Rows, Timestamp: r.began.Unix(),
		Env: map[string]string{"TERM": o.Masker.Text(o.Terminal.Type)},
	}); err != nil {
		return nil, errors.Join(err, s.finish(f, 0))
	}
	return r, nil
}

// Write records output. It never fails, so that a terminal outlasts its recording.
func (r *Recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopped {
		_, _ = r.masked.Write(p)
	}
	return len(p), nil
}

// Resize records a change of the terminal's size.
func (r *Recording) Resize(size wire.WindowSize) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hold(event{resize: fmt.Sprintf("%dx%d", size.Columns, size.Rows)}, nil)
}

// Close writes what is held back, and returns the first error of any write.
func (r *Recording) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.masked.Flush()
	r.flush(len(r.held))
	r.stopped = true
	return errors.Join(r.err, r.store.finish(r.file, r.size))
}

// A holder takes the output in which known secrets are already hidden. mu is held.
type holder struct{ r *Recording }

func (h holder) Write(p []byte) (int, error) {
	h.r.hold(event{length: len(p)}, p)
	return len(p), nil
}

func (r *Recording) hold(e event, output []byte) {
	if r.stopped {
		return
	}
	e.at = r.options.Now().Sub(r.began)
	if last := len(r.events) - 1; last >= maxHeldEvents {
		// Only the timing is lost.
		e.length += r.events[last].length
		if e.resize == "" {
			e.resize = r.events[last].resize
		}
		r.events = r.events[:last]
	}
	r.held, r.events = append(r.held, output...), append(r.events, e)
	if end := bytes.LastIndexByte(output, '\n'); end >= 0 {
		r.flush(len(r.held) - len(output) + end + 1)
	}
	if len(r.held) > maxHeldBytes {
		r.flush(r.safeCut())
	}
}

// safeCut returns a place near the end of an overlong line that does not divide a credential.
// The only credential that can hold one of these separators is an Authorization header.
func (r *Recording) safeCut() int {
	const headerLen = 40
	for at := len(r.held) - 1; at > len(r.held)-lineTail; at-- {
		if strings.IndexByte(" \t\r;", r.held[at]) >= 0 && !bytes.Contains(bytes.ToLower(r.held[at-headerLen:at]), []byte("authorization")) {
			return at + 1
		}
	}
	return backlog.CompleteLen(r.held)
}

// flush writes the first n bytes that are held. If they hold a credential, they become one event.
func (r *Recording) flush(n int) {
	if r.stopped {
		return
	}
	text := r.held[:n]
	hidden := audit.HideCredentials(string(text), r.options.SecretNames)
	intact := hidden == string(text)
	var lines []byte
	var at time.Duration
	for from, to := 0, 0; len(r.events) > 0; r.events = r.events[1:] {
		e := &r.events[0]
		if to == n && e.length > 0 {
			break
		}
		taken := min(e.length, n-to)
		at, to, e.length = e.at, to+taken, e.length-taken
		if e.resize != "" {
			lines, e.resize = appendEvent(lines, at, "r", e.resize), ""
		}
		// JSON cannot hold half of a character, so that waits for the next event.
		whole := to
		if to < n {
			whole = from + backlog.CompleteLen(text[from:to])
		}
		if intact && whole > from {
			lines, from = appendEvent(lines, at, "o", string(text[from:whole])), whole
		}
		if e.length > 0 {
			break
		}
	}
	if !intact {
		lines = appendEvent(lines, at, "o", hidden)
	}
	r.held = append(r.held[:0], r.held[n:]...)
	r.save(lines, at)
}

// save appends lines to the file or, if there is no room for them, ends it with a marker.
func (r *Recording) save(lines []byte, at time.Duration) {
	if size := int64(len(lines)); r.size+size+fileOverhead <= r.store.maxEach && r.store.reserve(size) {
		r.size += size
	} else {
		lines, r.stopped = appendEvent(nil, at, "m", "sandgate: the recording stops here, at its size limit"), true
	}
	if _, r.err = r.file.Write(lines); r.err != nil {
		r.stopped = true
	}
}

func appendEvent(lines []byte, at time.Duration, kind, data string) []byte {
	quoted, _ := json.Marshal(data) // A string always encodes.
	return fmt.Appendf(lines, "[%.6f,%q,%s]\n", at.Seconds(), kind, quoted)
}
