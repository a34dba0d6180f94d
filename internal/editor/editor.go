// Package editor views and edits files from inside a sandbox. An edit changes
// only the bytes that it was asked to change, and is applied whole or not at
// all. Every error is a *fault.Error.
package editor

import (
	"hash/maphash"
	"sync"

	"golang.org/x/sync/semaphore"
)

// An Editor reads anywhere, and writes only under its roots. It is safe for concurrent use.
type Editor struct {
	roots      []string // symlinks resolved
	journalDir string   // set by Recover

	seed      maphash.Seed
	pathLocks [64]sync.Mutex // indexed by a hash of the path
	// inMemory counts the bytes of the large files that are being edited.
	inMemory *semaphore.Weighted
}

// New returns an Editor that writes under roots. Their symlinks are resolved
// now, so a root that later becomes a link opens nothing new. A root that
// cannot be resolved allows nothing.
func New(roots []string) *Editor {
	e := &Editor{seed: maphash.MakeSeed(), inMemory: semaphore.NewWeighted(maxEditBytes)}
	for _, root := range roots {
		if resolved, err := Resolve(root); err == nil {
			e.roots = append(e.roots, resolved)
		}
	}
	return e
}

// Do checks and carries out r, and returns the text to show the caller.
func (e *Editor) Do(r Request) (string, error) {
	if err := r.Check(); err != nil {
		return "", err
	}
	if r.MaxChars == 0 {
		r.MaxChars = defaultMaxChars
	}
	var out string
	var err error
	switch r.Command {
	case commandView:
		out, err = view(r)
	case commandCreate:
		out, err = e.create(r)
	case commandReplace:
		out, err = e.edit(r, replace)
	case commandInsert:
		out, err = e.edit(r, insert)
	}
	return clip(out, r.MaxChars), err
}

// lockPath waits until no other write of this Editor's holds the resolved path target.
func (e *Editor) lockPath(target string) (unlock func()) {
	mu := &e.pathLocks[maphash.String(e.seed, target)%uint64(len(e.pathLocks))]
	mu.Lock()
	return mu.Unlock
}
