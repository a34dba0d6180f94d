package audit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// pollInterval is how often a reader that follows the record looks for new lines.
const pollInterval = 100 * time.Millisecond

// A Line is one whole line of a file.
type Line struct {
	File   string
	Number int
	// Text has no newline, and is good only until the next line is read.
	Text  []byte
	Entry Entry
	// Err says why there is no Entry.
	Err error
}

type reader struct {
	dir    string
	follow bool
	visit  func(Line) error
	// caughtUp, if it is not nil, is called before the first wait for new lines.
	caughtUp func() error
	// lastSeq is the highest seq that has been read.
	lastSeq uint64
	// torn counts the bytes that came after the last newline of the last file.
	torn int
}

// Read passes every line in dir to visit, oldest first, and stops at its first
// error. A gateway may be writing meanwhile. With follow, it goes on through
// rotations until ctx ends.
func Read(ctx context.Context, dir string, follow bool, visit func(Line) error) error {
	return (&reader{dir: dir, follow: follow, visit: visit}).run(ctx)
}

// Follow is Read with follow. It calls caughtUp once, when it has passed on the lines so far.
func Follow(ctx context.Context, dir string, visit func(Line) error, caughtUp func() error) error {
	return (&reader{dir: dir, follow: true, visit: visit, caughtUp: caughtUp}).run(ctx)
}

func (r *reader) run(ctx context.Context) error {
	for first := true; ; first = false {
		found, err := r.readAll(ctx)
		if err == nil && first && !found {
			return fmt.Errorf("there is no record in %s: name the gateway's configuration with --config, or its state directory with --state-dir", r.dir)
		}
		if err != nil || !r.follow {
			return err
		}
		if err := r.waitToPoll(ctx); err != nil {
			return err
		}
	}
}

// readAll reads the rotated files that are new to r, and then the current file. It opens
// the current file before it lists the others, so that a rotation in between skips no lines.
func (r *reader) readAll(ctx context.Context) (found bool, err error) {
	var current os.FileInfo
	file, err := os.Open(filepath.Join(r.dir, FileName))
	if err == nil {
		defer func() { _ = file.Close() }()
		current, err = file.Stat()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	files, err := listRotated(r.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	lastSeq := r.lastSeq
	for _, old := range files {
		if info, err := os.Stat(old.path); err == nil && os.SameFile(info, current) {
			break
		}
		if old.last > lastSeq {
			if err := r.readRotated(ctx, old); err != nil {
				return true, err
			}
		}
	}
	if current == nil {
		return len(files) > 0, nil
	}
	return true, r.read(ctx, file, r.follow)
}

func (r *reader) readRotated(ctx context.Context, old rotatedFile) error {
	file, err := os.Open(old.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It has just been pruned.
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	err = r.read(ctx, file, false)
	r.lastSeq = max(r.lastSeq, old.last)
	return err
}

// read passes the lines of file to visit. With follow, it waits for more until the file is rotated.
func (r *reader) read(ctx context.Context, file *os.File, follow bool) error {
	lines := bufio.NewReaderSize(file, maxLine)
	line := Line{File: filepath.Base(file.Name())}
	for offset := int64(0); ctx.Err() == nil; {
		text, err := lines.ReadSlice('\n')
		if err == nil || errors.Is(err, bufio.ErrBufferFull) {
			offset += int64(len(text))
			line.Number, line.Text = line.Number+1, text[:len(text)-1]
			line.Entry, line.Err = decode(line.Text)
			r.lastSeq = max(r.lastSeq, line.Entry.Seq)
			if err := r.visit(line); err != nil {
				return err
			}
			continue
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
		if r.torn = len(text); !follow {
			return nil
		}
		if err := r.waitToPoll(ctx); err != nil {
			return err
		}
		// A file that was replaced is read once more, for the lines that came just before.
		follow = isCurrent(file, offset)
		// An unfinished line is read again, since the writer truncates it if its write fails.
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			return err
		}
		lines.Reset(file)
	}
	return ctx.Err()
}

func isCurrent(file *os.File, offset int64) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	now, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, now) && now.Size() >= offset
}

func (r *reader) waitToPoll(ctx context.Context) error {
	if caughtUp := r.caughtUp; caughtUp != nil {
		r.caughtUp = nil
		return caughtUp()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollInterval):
		return nil
	}
}
