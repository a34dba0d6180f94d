package checkpoints

import (
	"bytes"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/wire"
)

// An entry is a stored file, symlink or directory. Hash is zero if it is left out. Directories
// with the same Hash are the same throughout, but those that differ may do so only in their stamps.
type entry struct {
	wire.TreeEntry
	Hash plumbing.Hash
}

// storedEntryBytes is the size of an entry in a directory's blob, less its name.
const storedEntryBytes = 1 + wire.EntryFixedBytes + len(plumbing.ZeroHash)

// A snapshot is a tree that can be read, by one goroutine at a time. It must be closed.
type snapshot struct {
	wire.Tree
	// work and git are the directories wire.WorkRoot and wire.GitRoot. Without a GitDir, git has a zero Hash.
	work, git entry
	objects   *objects
}

func rootEntry(hash plumbing.Hash) entry {
	return entry{TreeEntry: wire.TreeEntry{Mode: fs.ModeDir}, Hash: hash}
}

// readDir returns a directory's entries, sorted by name. One with a zero Hash has none.
func (s *snapshot) readDir(dir entry) ([]entry, error) { return s.objects.readDir(dir.Hash, nil) }

// content returns the bytes of a file, or a symlink's target. Reading fails at the end if they are damaged.
func (s *snapshot) content(file entry) (io.Reader, error) {
	content, _, err := s.objects.open(file.Hash)
	return content, err
}

func (s *snapshot) close() { s.objects.close() }

// sameDirectories adds to a request the directories of the workspace below dir that the snapshot holds, and the paths that it ignores.
func (s *snapshot) sameDirectories(request *wire.ListTree, path string, dir entry) error {
	entries, err := s.readDir(dir)
	for _, e := range entries {
		switch {
		case err != nil || e.Name == ".git":
		case e.LeftOut == wire.Ignored:
			request.Exclude.Add(wire.TreePath(path, e.Name))
		case e.isDir():
			request.Include.Add(wire.TreePath(path, e.Name))
			err = s.sameDirectories(request, wire.TreePath(path, e.Name), e)
		}
	}
	return err
}

// readDir appends the entries of a directory's blob to entries.
func (o *objects) readDir(hash plumbing.Hash, entries []entry) ([]entry, error) {
	if hash.IsZero() {
		return entries, nil
	}
	content, size, err := o.open(hash)
	if err != nil {
		return nil, err
	}
	var blob strings.Builder
	blob.Grow(int(min(size, 1<<20)))
	wire.WithBuffer(func(buffer []byte) { _, err = io.CopyBuffer(&blob, content, buffer) })
	if err != nil {
		return nil, err
	}
	entries = slices.Grow(entries, blob.Len()/(storedEntryBytes+8))
	for rest := blob.String(); rest != ""; {
		var e entry
		if rest, err = e.Cut(rest); err != nil || len(rest) < len(e.Hash) {
			return nil, damaged(plumbing.ErrInvalidType)
		}
		rest = rest[copy(e.Hash[:], rest):]
		entries = append(entries, e)
	}
	return entries, nil
}

// addDir stores a directory: each entry in its packed form, and then its hash.
func (o *objects) addDir(entries []entry) (plumbing.Hash, error) {
	blob := make([]byte, 0, len(entries)*(storedEntryBytes+16))
	for _, e := range entries {
		blob = append(e.Append(blob), e.Hash[:]...)
	}
	return o.add(bytes.NewReader(blob), int64(len(blob)))
}
