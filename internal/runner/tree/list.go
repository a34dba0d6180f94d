// Package tree lists and reads a workspace and its git directory, for checkpoints. It needs no git, and changes nothing.
package tree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	openDirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	maxWalkers   = 8
)

// A walk lists directories on several goroutines.
type walk struct {
	maxFileSize int64
	// forced tells whether a path is listed, whatever the ignore rules say.
	forced map[string]bool
	home   string
	// gitDir is the path in the tree of the repository's common directory. worktree is as in wire.Tree.
	gitDir, worktree string
	began            time.Time
	// spare has a value for each goroutine that may still be started.
	spare   chan struct{}
	running sync.WaitGroup
	ctx     context.Context
	fail    context.CancelCauseFunc

	mu      sync.Mutex
	out     io.Writer // guarded by mu
	entries int       // guarded by mu
}

// A directory is an open one that is to be listed.
type directory struct {
	fd int
	// path is its path in the tree, and abs that in the sandbox.
	path, abs string
	depth     int
	// inGit is set in a git directory, of which nothing is ignored or too large.
	inGit bool
	scope scope
}

// List writes the answer to a [wire.ListTree]. home is where the user's own ignore file is looked for.
func List(out io.Writer, workspace, home string, r wire.ListTree) (wire.Tree, error) {
	workspace, err := filepath.EvalSymlinks(workspace)
	if errors.Is(err, fs.ErrNotExist) { // It counts as empty, so that a restore can bring it back.
		_, err = out.Write(wire.AppendBytes(wire.AppendBytes(nil, wire.WorkRoot), ""))
		return wire.Tree{}, err
	} else if err != nil {
		return wire.Tree{}, fault.New(fault.NotFound, "the workspace cannot be read: %v", err)
	}
	w := &walk{maxFileSize: r.MaxFileSize, forced: map[string]bool{}, home: home, began: time.Now(), out: out, spare: make(chan struct{}, maxWalkers)}
	for range min(runtime.GOMAXPROCS(0), maxWalkers) {
		w.spare <- struct{}{}
	}
	for _, path := range r.Include.Split() {
		w.forced[path] = true
	}
	for _, path := range r.Exclude.Split() {
		w.forced[path] = false
	}
	w.ctx, w.fail = context.WithCancelCause(context.Background())
	defer w.fail(nil)

	var found wire.Tree
	roots := []directory{{path: wire.WorkRoot, abs: workspace, scope: scopeOf(workspace, home)}}
	if repo := roots[0].scope.repo; repo != nil {
		found.Prefix = roots[0].scope.path
		if inside, ok := below(workspace, repo.common); ok {
			w.gitDir = inside
		} else {
			found.GitDir = repo.common
			found.Worktree, _ = below(repo.common, repo.own)
			w.worktree = found.Worktree
			roots = append(roots, directory{path: wire.GitRoot, abs: repo.common, inGit: true})
		}
	}
	for _, root := range roots {
		if root.fd, err = openAt(unix.AT_FDCWD, root.abs, openDirFlags); err != nil {
			w.fail(cannotRead(root.abs, err))
			break
		}
		w.visit(root)
	}
	w.running.Wait()
	return found, context.Cause(w.ctx)
}

// visit lists a directory, on another goroutine if one is to spare, and closes it.
func (w *walk) visit(dir directory) {
	list := func() {
		defer unix.Close(dir.fd)
		if err := w.list(dir); err != nil {
			w.fail(err)
		}
	}
	select {
	case <-w.spare:
		w.running.Go(func() {
			list()
			w.spare <- struct{}{}
		})
	default:
		list()
	}
}

func (w *walk) list(dir directory) error {
	names, err := readNames(dir.fd)
	if err != nil {
		return cannotRead(dir.abs, err)
	}
	if !dir.inGit {
		dir.scope = dir.scope.reading(dir.abs, names, w.home)
	}
	packed := make([]byte, 0, 48*len(names))
	for _, name := range names {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if len(dir.path)+len(name) >= wire.MaxPathBytes {
			return wire.ErrTreeTooLarge
		}
		entry, err := w.describe(&dir, name)
		switch {
		case isGone(err):
			continue
		case isDenied(err):
			entry.LeftOut = wire.Unreadable
		case errors.Is(err, wire.ErrTreeTooLarge):
			return err
		case err != nil:
			return cannotRead(filepath.Join(dir.abs, name), err)
		}
		packed = entry.Append(packed)
	}
	record := wire.AppendBytes(wire.AppendBytes(make([]byte, 0, len(dir.path)+len(packed)+16), dir.path), packed)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.entries += len(names); w.entries > wire.MaxTreeEntries {
		return wire.ErrTreeTooLarge
	}
	_, err = w.out.Write(record)
	return err
}

// describe returns one entry of dir, and visits it if it is a directory that is not left out.
func (w *walk) describe(dir *directory, name string) (wire.TreeEntry, error) {
	var stat unix.Stat_t
	if err := retry(func() error { return unix.Fstatat(dir.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return wire.TreeEntry{Name: name, Mode: fs.ModeIrregular}, err
	}
	entry := entryOf(&stat, w.began)
	entry.Name = name
	switch {
	case entry.LeftOut != 0:
	case entry.Mode.IsDir():
		var err error
		entry.LeftOut, err = w.enter(dir, name)
		return entry, err
	case dir.inGit:
	case dir.scope.ignoresFile(name) || w.excludes(dir, name):
		entry.LeftOut = wire.Ignored
	case entry.Size > w.maxFileSize:
		entry.LeftOut = wire.TooLarge
	}
	return entry, nil
}

func (w *walk) excludes(dir *directory, name string) bool {
	if len(w.forced) == 0 {
		return false
	}
	listed, forced := w.forced[wire.TreePath(dir.path, name)]
	return forced && !listed
}

// enter visits a subdirectory, or says why it is left out.
func (w *walk) enter(parent *directory, name string) (wire.Omission, error) {
	dir := directory{path: wire.TreePath(parent.path, name), abs: parent.abs + "/" + name, depth: parent.depth + 1}
	dir.inGit = parent.inGit || name == ".git" || dir.path == w.gitDir
	if parent.path == wire.GitRoot+"/worktrees" && "worktrees/"+name != w.worktree {
		return wire.OtherWorktree, nil
	}
	if !dir.inGit {
		var listed bool
		dir.scope, listed = parent.scope.enter(name)
		if forced, ok := w.forced[dir.path]; ok {
			listed, dir.scope.ignored = forced, false
		}
		if !listed {
			return wire.Ignored, nil
		}
	}
	if dir.depth > wire.MaxTreeDepth {
		return 0, wire.ErrTreeTooLarge
	}
	var err error
	if dir.fd, err = openAt(parent.fd, name, openDirFlags|unix.O_NOFOLLOW); err != nil {
		return 0, err
	}
	if !w.forced[dir.path] && isStateDir(dir.fd) {
		_ = unix.Close(dir.fd)
		return wire.Ignored, nil
	}
	w.visit(dir)
	return 0, nil
}

// isStateDir reports whether a directory is a gateway's state directory. A checkpoint
// of that would hold the earlier ones, and to restore it would roll back the record.
func isStateDir(fd int) bool {
	return unix.Faccessat(fd, "serve.lock", unix.F_OK, 0) == nil && unix.Faccessat(fd, "id.json", unix.F_OK, 0) == nil
}

// readNames returns the sorted names in a directory.
func readNames(fd int) (names []string, err error) {
	wire.WithBuffer(func(buffer []byte) {
		for n := 1; n > 0 && err == nil; {
			if err = retry(func() (err error) { n, err = unix.ReadDirent(fd, buffer); return err }); err == nil {
				_, _, names = unix.ParseDirent(buffer[:n], -1, names)
			}
			if len(names) > wire.MaxTreeEntries {
				err = wire.ErrTreeTooLarge
			}
		}
	})
	if isGone(err) {
		return nil, nil
	}
	slices.Sort(names)
	return slices.Compact(names), err // A name may come twice if the directory is changing.
}
