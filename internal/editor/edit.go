package editor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
)

// contentionTimeout is how long an edit waits for other processes that use its file.
const contentionTimeout = 2 * time.Second

// errChanged means that another process wrote the file during an edit.
var errChanged = errors.New("the file changed")

// A splice puts text in place of the bytes from start to end.
type splice struct {
	start, end int
	text       []byte
}

// A planner works out the splice that r asks for in a file's data.
type planner func(r Request, data []byte) (splice, error)

func (e *Editor) create(r Request) (string, error) {
	target, err := e.writeTarget(r.Path)
	if err != nil {
		return "", err
	}
	exists := fault.New(fault.Conflict, "%s already exists, and create does not overwrite: change it with str_replace or insert, or remove it first", r.Path)
	if _, err := os.Lstat(target); err == nil {
		return "", exists
	}
	staged, err := e.stage(target, nil, strings.NewReader(*r.FileText))
	if err != nil {
		return "", fileError("create", r.Path, err)
	}
	defer staged.discard()
	defer e.lockPath(target)()
	if err := staged.commitNew(); errors.Is(err, fs.ErrExist) {
		return "", exists
	} else if err != nil {
		return "", fileError("create", r.Path, err)
	}
	return fmt.Sprintf("Created %s (%d bytes).\n", r.Path, len(*r.FileText)), nil
}

// edit applies plan to the file's latest content. A mutex excludes this Editor's other writers, and
// flock excludes other runners. If any other program writes meanwhile, the edit starts again.
func (e *Editor) edit(r Request, plan planner) (string, error) {
	target, err := e.writeTarget(r.Path)
	if err != nil {
		return "", err
	}
	defer e.lockPath(target)()
	defer e.reserveMemory(target)()
	deadline := time.Now().Add(contentionTimeout)
	// The count lets a slow edit try again even when one attempt outlasts the deadline.
	for attempt := 0; attempt < 5 || time.Now().Before(deadline); attempt++ {
		if out, err := e.tryEdit(r, target, plan); !errors.Is(err, errChanged) {
			return out, fileError("edit", r.Path, err)
		}
	}
	return "", fault.New(fault.Conflict, "cannot edit %s: another program keeps changing it. Nothing was written; try again once it stops", r.Path)
}

// reserveMemory waits until the file at target fits in memory beside the others that are being edited.
func (e *Editor) reserveMemory(target string) (release func()) {
	const small = 256 << 10 // The path locks already bound how many of these are in memory.
	info, err := os.Stat(target)
	if err != nil || info.Size() <= small || info.Size() > maxEditBytes {
		return func() {} // If the file cannot be edited, tryEdit says why.
	}
	_ = e.inMemory.Acquire(context.Background(), info.Size()) // It fails only when its context ends.
	return func() { e.inMemory.Release(info.Size()) }
}

func (e *Editor) tryEdit(r Request, target string, plan planner) (string, error) {
	f, opened, err := openRegular(target)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	defer flock(f)()
	old, err := statWritable(target)
	if err != nil {
		return "", err
	}
	if old == nil || !os.SameFile(old, opened) {
		return "", errChanged
	}
	data, err := readText(r.Path, f, old.Size())
	if err != nil {
		return "", err
	}
	s, err := plan(r, data)
	if err != nil {
		return "", err
	}
	if bytes.Equal(data[s.start:s.end], s.text) {
		return fmt.Sprintf("%s is unchanged: the new text is the same as the old.\n", r.Path), nil
	}
	staged, err := e.stage(target, old, s.apply(data, 0))
	if err != nil {
		return "", err
	}
	defer staged.discard()
	if now, err := os.Lstat(target); err != nil || !sameVersion(old, now) {
		return "", errChanged
	}
	if err := staged.commit(); err != nil {
		return "", err
	}
	return snippet(r, data, s), nil
}

// flock takes f's advisory lock and returns its release. A program may hold
// the lock for reasons of its own, or the file system may have none, so in the
// end the edit goes ahead without it.
func flock(f *os.File) (release func()) {
	fd := int(f.Fd())
	deadline := time.Now().Add(contentionTimeout)
	for errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
	// Closing is not enough while a child between fork and exec shares fd.
	return func() { _ = unix.Flock(fd, unix.LOCK_UN) }
}

func sameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

func readText(path string, f io.Reader, size int64) ([]byte, error) {
	if size > maxEditBytes {
		return nil, fault.New(fault.TooLarge, "%s has %d bytes, over the editor's limit of 32 MiB: change it with a command such as sed", path, size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(f, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	return data, checkText(path, data)
}

// apply yields the edited content from an offset before the splice, without copying it.
func (s splice) apply(data []byte, from int) io.Reader {
	return io.MultiReader(bytes.NewReader(data[from:s.start]), bytes.NewReader(s.text), bytes.NewReader(data[s.end:]))
}

// snippet shows the edited lines and four on either side.
func snippet(r Request, data []byte, s splice) string {
	const around = 4
	line := lineAt(data, s.start)
	first := max(1, line-around)
	last := line + bytes.Count(bytes.TrimSuffix(s.text, lf), lf) + around
	from := lineStart(data, s.start)
	for range line - first {
		from = lineStart(data, from-1)
	}
	p := newPage(r.MaxChars, "Edited "+r.Path+". It now reads:\n")
	if _, err := p.addLines(s.apply(data, from), first, first, last); err != nil {
		return "Edited " + r.Path + ".\n"
	}
	return p.String()
}
