package checkpoints

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// A capture brings the workspace into a store's objects. It lists the tree, compares that
// with the last checkpoint, fetches the files that differ, and stores the directories above them.
type capture struct {
	runner  *link.Runner
	objects *objects
	maxSize int64

	tree wire.Tree
	// listing has the packed entries of each directory that has not been compared yet.
	listing map[string]string
	// listedEntries and listedBytes count the whole listing, and received the content that was fetched.
	listedEntries         int
	listedBytes, received int64
	// changed has the directories to store, each after those below it, and wanted the files to fetch.
	changed []*changedDir
	wanted  []wantedFile
	// scratch has, for each depth, room for a directory as it is and as it was.
	scratch [wire.MaxTreeDepth + 1]struct{ now, before []entry }

	files   int
	bytes   int64
	leftOut map[wire.Omission][]LeftOut
	omitted int
}

// A changedDir differs from what the last checkpoint has at its path.
type changedDir struct {
	path    string
	entries []entry
	// hash is where to put its hash, once it is stored.
	hash *plumbing.Hash
}

// A wantedFile is an entry that has no hash yet. Its Name is emptied if it turns out to be gone.
type wantedFile struct {
	dir *changedDir
	*entry
}

// run returns the workspace as it is now. last is the latest checkpoint, and like is as for [Store.current].
func (c *capture) run(ctx context.Context, last record, like *snapshot) (*snapshot, error) {
	request := wire.ListTree{MaxFileSize: MaxFileSize}
	if like != nil {
		if err := like.sameDirectories(&request, wire.WorkRoot, like.work); err != nil {
			return nil, err
		}
	}
	c.listing, c.leftOut = map[string]string{}, map[wire.Omission][]LeftOut{}
	var err error
	if c.tree, err = c.runner.ListTree(ctx, request, c.addListing); err != nil {
		return nil, err
	}
	if !validTree(c.tree) {
		return nil, wire.ErrMalformedTree
	}
	before := last.snapshot(c.objects)
	now := &snapshot{Tree: c.tree, work: rootEntry(before.work.Hash), git: rootEntry(plumbing.ZeroHash), objects: c.objects}
	err = c.compareRoot(wire.WorkRoot, &now.work)
	if err == nil && c.tree.GitDir != "" {
		now.git = before.git
		err = c.compareRoot(wire.GitRoot, &now.git)
	}
	if err == nil {
		err = c.fetch(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, dir := range c.changed {
		dir.entries = slices.DeleteFunc(dir.entries, func(e entry) bool { return e.Name == "" })
		c.count(dir.path, dir.entries)
		if *dir.hash, err = c.objects.addDir(dir.entries); err != nil {
			return nil, err
		}
	}
	c.changed, c.wanted = nil, nil
	return now, nil
}

func validTree(t wire.Tree) bool {
	relative := func(p string) bool {
		return p == "" || p == path.Clean(p) && !path.IsAbs(p) && !strings.HasPrefix(p+"/", "../")
	}
	all := t.GitDir + t.Worktree + t.Prefix
	return len(all) <= wire.MaxPathBytes && !strings.Contains(all, "\x00") && relative(t.Worktree) && relative(t.Prefix) &&
		(t.GitDir == "" || path.IsAbs(t.GitDir) && t.GitDir == path.Clean(t.GitDir))
}

// addListing checks one directory as it arrives, so that a tree past the limits is refused at once.
func (c *capture) addListing(dir, packed string) error {
	if _, twice := c.listing[dir]; twice {
		return wire.ErrMalformedTree
	}
	c.listing[dir] = packed
	var e wire.TreeEntry
	for previous := ""; packed != ""; previous = e.Name {
		var err error
		if packed, err = e.Cut(packed); err != nil {
			return err
		}
		if e.Name <= previous || e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/") {
			return wire.ErrMalformedTree
		}
		if c.listedEntries++; len(dir)+len(e.Name) >= wire.MaxPathBytes {
			return wire.ErrTreeTooLarge
		}
		if e.LeftOut == 0 {
			if e.Size > c.maxSize-c.listedBytes {
				return tooLarge(c.maxSize)
			}
			c.listedBytes += e.Size
		}
	}
	if max(c.listedEntries, len(c.listing)) > wire.MaxTreeEntries {
		return wire.ErrTreeTooLarge
	}
	return nil
}

func tooLarge(maxSize int64) error {
	return fault.New(fault.TooLarge, "the workspace with its git directory is larger than checkpoints.max_size, which is %s: raise that, or list large directories in .gitignore",
		units.BytesSize(float64(maxSize)))
}

// compareRoot is compare for a root, whose Hash is the last checkpoint's until it is stored.
func (c *capture) compareRoot(path string, root *entry) error {
	changed, err := c.compare(path, root.Hash, 0)
	if changed != nil {
		changed.hash = &root.Hash
	}
	return err
}

// compare notes what differs between a listed directory and the one stored as last. It returns nil if nothing does.
func (c *capture) compare(path string, last plumbing.Hash, depth int) (*changedDir, error) {
	packed, listed := c.listing[path]
	if !listed {
		return nil, wire.ErrMalformedTree
	}
	if depth > wire.MaxTreeDepth {
		return nil, wire.ErrTreeTooLarge
	}
	delete(c.listing, path)
	scratch := &c.scratch[depth]
	var err error
	if scratch.before, err = c.objects.readDir(last, scratch.before[:0]); err != nil {
		return nil, err
	}
	scratch.now = scratch.now[:0]
	var changedBelow map[int]*changedDir
	for before := scratch.before; packed != ""; {
		var e, old entry
		packed, _ = e.Cut(packed) // addListing has checked it.
		for len(before) > 0 && before[0].Name <= e.Name {
			if before[0].Name == e.Name {
				old = before[0]
			}
			before = before[1:]
		}
		switch {
		case e.LeftOut != 0:
			e.Size, e.Stamp = 0, 0 // A log that grows is no change.
		case e.Mode.IsDir():
			if old.Mode.IsDir() {
				e.Hash = old.Hash
			}
			changed, err := c.compare(wire.TreePath(path, e.Name), e.Hash, depth+1)
			if err != nil {
				return nil, err
			}
			if changed != nil {
				if changedBelow == nil {
					changedBelow = map[int]*changedDir{}
				}
				changedBelow[len(scratch.now)] = changed
			}
		case e.Stamp != 0 && e.TreeEntry == old.TreeEntry:
			e.Hash = old.Hash
		}
		scratch.now = append(scratch.now, e)
	}
	if changedBelow == nil && !last.IsZero() && slices.Equal(scratch.now, scratch.before) {
		c.count(path, scratch.now)
		return nil, nil
	}
	dir := &changedDir{path: path, entries: slices.Clone(scratch.now)}
	for i := range dir.entries {
		if e := &dir.entries[i]; changedBelow[i] != nil {
			changedBelow[i].hash = &e.Hash
		} else if e.LeftOut == 0 && e.Hash.IsZero() {
			c.wanted = append(c.wanted, wantedFile{dir, e})
		}
	}
	c.changed = append(c.changed, dir)
	return dir, nil
}

// count adds a directory's own entries to the totals.
func (c *capture) count(dir string, entries []entry) {
	for _, e := range entries {
		switch {
		case e.LeftOut != 0:
			if c.omitted++; len(c.leftOut[e.LeftOut]) < maxLeftOut {
				path := wire.TreePath(dir, e.Name)
				if rest, inGit := strings.CutPrefix(path, wire.GitRoot); inGit {
					path = c.tree.GitDir + rest
				}
				if e.Mode.IsDir() {
					path += "/"
				}
				c.leftOut[e.LeftOut] = append(c.leftOut[e.LeftOut], LeftOut{Path: path, Reason: e.LeftOut.String()})
			}
		case !e.Mode.IsDir():
			c.files++
			c.bytes += e.Size
		}
	}
}

// namedLeftOut returns the paths that a Checkpoint names, starting with those that a person least expects.
func (c *capture) namedLeftOut() (named []LeftOut) {
	for _, why := range []wire.Omission{wire.TooLarge, wire.Unreadable, wire.Special, wire.OtherWorktree, wire.Ignored} {
		slices.SortFunc(c.leftOut[why], func(a, b LeftOut) int { return cmp.Compare(a.Path, b.Path) })
		named = append(named, c.leftOut[why]...)
	}
	return named[:min(len(named), maxLeftOut)]
}
