package audit

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const syncEvery = time.Second

// Rotation says when a file is set aside, and when one that was is deleted.
type Rotation struct {
	// MaxFileBytes is the size past which a new file is begun.
	MaxFileBytes int64
	// A rotated file is deleted once there are MaxFiles newer ones and it is also older than KeepFor.
	MaxFiles int
	KeepFor  time.Duration
}

// A Writer appends to the record of one directory. It is safe for concurrent use.
//
// It rotates by itself: the libraries for that know nothing of a line that was
// half written, and delete files without a word in the chain.
type Writer struct {
	dir, path string
	log       *slog.Logger
	stop      chan struct{}
	syncing   sync.WaitGroup

	syncMu sync.Mutex // taken before mu
	synced link       // guarded by syncMu

	mu       sync.Mutex // guards the rest
	rotation Rotation
	// file is nil when it has to be opened. opened identifies it, and size is where its last whole line ends.
	file   *os.File
	opened os.FileInfo
	size   int64
	last   link
	// retired files await their last sync.
	retired []*os.File
	// notes are lines about the record itself, which go before the next one.
	notes []Entry
	// lost counts the lines that could not be written since one last was.
	lost   int
	closed bool
}

// Open continues the record in dir, which no other Writer may have.
func Open(dir string, rotation Rotation, log *slog.Logger) (*Writer, error) {
	w := &Writer{dir: dir, path: filepath.Join(dir, FileName), log: log, rotation: rotation, stop: make(chan struct{})}
	if err := w.resume(); err != nil {
		return nil, fmt.Errorf("open the record: %w", err)
	}
	w.syncing.Go(w.keepSynced)
	return w, nil
}

func (w *Writer) resume() error {
	files, err := listRotated(w.dir)
	if err != nil {
		return err
	}
	if len(files) > 0 {
		t, err := readTail(files[len(files)-1].path)
		if err != nil {
			return err
		}
		w.last = t.last
	}
	if err := w.open(); err != nil {
		return err
	}
	if reached := loadHead(w.dir); reached.Seq > w.last.Seq {
		w.note("missing", fmt.Sprintf("lines %d to %d were removed while the gateway was stopped", w.last.Seq+1, reached.Seq))
		w.last = reached
	}
	return nil
}

// open makes the file end in a whole line. The chain never goes back to an earlier one.
func (w *Writer) open() error {
	t, err := readTail(w.path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", w.path)
	case t.unended || t.torn == maxLine: // The latter is no line of ours, so it is not ours to drop.
		_, err = file.WriteString("\n")
		w.size = info.Size() + 1
	case t.torn > 0:
		w.size = info.Size() - t.torn
		if err = file.Truncate(w.size); err == nil {
			w.note("repair", fmt.Sprintf("dropped the %d bytes of a last line that was never finished", t.torn))
		}
	default:
		w.size = info.Size()
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	w.file, w.opened = file, info
	if t.last.Seq > w.last.Seq {
		w.last = t.last
	}
	return nil
}

func (w *Writer) note(op, reason string) {
	w.log.Warn("the record was damaged", "how", reason)
	w.notes = append(w.notes, Entry{Event: Record, Op: op, Reason: reason})
}

func (w *Writer) retire() { w.retired, w.file = append(w.retired, w.file), nil }

// SetRotation takes effect with the next line.
func (w *Writer) SetRotation(rotation Rotation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rotation = rotation
}

// Write adds e with one write(2), so that it outlives the process, and gives e
// its sequence number and time. It reaches the disk within a second. After a
// failure, no part of e is in the record.
func (w *Writer) Write(e *Entry) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errors.New("the record is closed")
	}
	err := w.prepare()
	if err == nil {
		err = w.append(e)
	}
	if err != nil {
		if w.lost++; w.lost == 1 {
			w.log.Error("the record cannot be written, so calls are refused until it can", "error", err)
		}
	}
	return err
}

// prepare leaves the right file open, with all that must come before the next line.
func (w *Writer) prepare() error {
	if w.file != nil {
		if now, err := os.Stat(w.path); err != nil || !os.SameFile(now, w.opened) || now.Size() != w.size {
			w.note("disturbed", FileName+" was moved, deleted or changed by another program")
			w.retire()
		}
	}
	if w.file == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	if w.size >= w.rotation.MaxFileBytes {
		if err := w.rotate(); err != nil {
			return err
		}
	}
	for ; len(w.notes) > 0; w.notes = w.notes[1:] {
		if err := w.append(&w.notes[0]); err != nil {
			return err
		}
	}
	if w.lost > 0 {
		if err := w.append(&Entry{Event: Record, Op: "lost", Count: w.lost, Reason: "lines could not be written"}); err != nil {
			return err
		}
		w.log.Warn("the record can be written again", "lines_lost", w.lost)
		w.lost = 0
	}
	return nil
}

func (w *Writer) append(e *Entry) error {
	line, next, err := e.encode(w.last, time.Now())
	if err != nil {
		return err
	}
	if n, err := w.file.Write(line); err != nil {
		if n > 0 && w.file.Truncate(w.size) != nil {
			w.retire() // Opening it drops the part.
		}
		return err
	}
	w.size, w.last = w.size+int64(len(line)), next
	return nil
}

func (w *Writer) rotate() error {
	aside := filepath.Join(w.dir, rotatedName(w.last.Seq))
	if _, err := os.Lstat(aside); err == nil {
		return nil // Nothing is overwritten: the next line gives another name.
	}
	if err := os.Rename(w.path, aside); err != nil {
		return err
	}
	w.retire()
	if err := w.open(); err != nil {
		return err
	}
	if err := w.prune(); err != nil {
		w.log.Warn("cannot delete the record's oldest files", "error", err)
	}
	return nil
}

// prune says in the chain what it deletes, so that any other loss shows.
func (w *Writer) prune() error {
	files, err := listRotated(w.dir)
	old := 0
	for ; old < len(files)-w.rotation.MaxFiles; old++ {
		if info, err := os.Stat(files[old].path); err != nil || time.Since(info.ModTime()) < w.rotation.KeepFor {
			break
		}
	}
	if err != nil || old == 0 {
		return err
	}
	if err := w.append(&Entry{Event: Record, Op: "prune", Through: files[old-1].last}); err != nil {
		return err
	}
	for _, file := range files[:old] {
		if err := os.Remove(file.path); err != nil {
			return err
		}
	}
	return nil
}
