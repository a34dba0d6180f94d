package checkpoints

import (
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/wire"
)

// An entry is a stored file, symlink or directory. Hash is zero if it is left out. Directories
// with the same Hash are the same throughout, but those that differ may do so only in their stamps.
type entry struct {
	wire.TreeEntry
	Hash plumbing.Hash
}

// A snapshot is a tree that can be read, by one goroutine at a time. It must be closed.
type snapshot struct {
	wire.Tree
	// work and git are the directories wire.WorkRoot and wire.GitRoot. Without a GitDir, git has a zero Hash.
	work, git entry
}

// readDir returns a directory's entries, sorted by name. One with a zero Hash has none.
func (s *snapshot) readDir(dir entry) ([]entry, error) { return nil, errors.ErrUnsupported }

// content returns the bytes of a file, or a symlink's target. Reading fails at the end if they are damaged.
func (s *snapshot) content(file entry) (io.Reader, error) { return nil, errors.ErrUnsupported }

func (s *snapshot) close() {}
