package checkpoints

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// A step changes one path from have to want. One that is missing has a zero Hash.
type step struct {
	// path is relative to the root of the plan.
	path       string
	want, have entry
	// text, unless it is nil, is written in place of want's content.
	text []byte
	// onlyMode keeps the content, which no checkpoint holds.
	onlyMode bool
	// isIndex marks a git index.
	isIndex bool
	// unlisted marks a step that would tell a reader nothing new, such as a git object's or a full directory's.
	unlisted bool
}

// A plan holds the steps, in order, that make one directory of the snapshot have into that of want.
type plan struct {
	want, have *snapshot
	// root is the directory's absolute path, and label what a reader is shown in front of the paths below it.
	root, label string
	// read returns a small file of the sandbox's, or "" if there is none.
	read  func(path string) (string, error)
	steps []step
	// keepsGitLink spares .git, which in the checkpoint leads to the index and HEAD of another sandbox.
	keepsGitLink bool
	// leftAlone has what differs, but cannot be changed without a loss.
	leftAlone []LeftOut
}

func (e entry) exists() bool { return !e.Hash.IsZero() }
func (e entry) isDir() bool  { return e.exists() && e.Mode.IsDir() }

// compare adds the steps for one path. git is the innermost git directory above it, or nil.
func (p *plan) compare(ctx context.Context, name string, want, have entry, git *gitDir) error {
	switch {
	case want.LeftOut != 0 || p.keepsGitLink && name == ".git" || git.spares(name, want, have):
		return nil
	case have.LeftOut == wire.Unreadable && want.exists() && want.Mode != have.Mode && want.Mode.Type() == have.Mode.Type():
		have.Hash = want.Hash
		p.steps = append(p.steps, step{path: name, want: want, have: have, onlyMode: true})
		p.leave(name, have, "unreadable: a restore puts back its mode, and a second one its content")
		return nil
	case have.LeftOut != 0:
		if have.LeftOut != wire.OtherWorktree {
			p.leave(name, have, have.LeftOut.String())
		}
		return nil
	case want.Hash == have.Hash && want.Mode == have.Mode:
		return nil
	}
	next := step{path: name, want: want, have: have, unlisted: git.hides(name)}
	if adjusted, err := git.adjust(p, &next); err != nil || adjusted {
		return err
	}
	switch {
	case want.isDir() && have.isDir():
		if want.Mode != have.Mode {
			p.steps = append(p.steps, next)
		}
		return p.compareEntries(ctx, name, want, have, git)
	case have.isDir():
		leftBefore := len(p.leftAlone)
		if emptied, err := p.removeDir(ctx, next, git); err != nil || !emptied {
			if want.exists() && len(p.leftAlone) > leftBefore {
				p.leave(name, have, "holds what was left out")
			}
			return err
		}
		next.have = entry{}
	case want.isDir() && have.exists():
		p.steps = append(p.steps, step{path: name, have: have, unlisted: next.unlisted})
		next.have = entry{}
	}
	if !next.want.exists() && !next.have.exists() {
		return nil
	}
	p.steps = append(p.steps, next)
	if !want.isDir() {
		return nil
	}
	at := len(p.steps) - 1
	err := p.compareEntries(ctx, name, want, entry{}, git)
	p.steps[at].unlisted = next.unlisted || len(p.steps) > at+1
	return err
}

// removeDir removes all that it may of a directory, and reports whether that was all of it.
func (p *plan) removeDir(ctx context.Context, dir step, git *gitDir) (emptied bool, err error) {
	stepsBefore, leftBefore := len(p.steps), len(p.leftAlone)
	if err := p.compareEntries(ctx, dir.path, entry{}, dir.have, git); err != nil || len(p.leftAlone) > leftBefore {
		return false, err
	}
	p.steps = append(p.steps, step{path: dir.path, have: dir.have, unlisted: dir.unlisted || len(p.steps) > stepsBefore})
	return true, nil
}

// compareEntries adds the steps for what a directory holds.
func (p *plan) compareEntries(ctx context.Context, dir string, want, have entry, git *gitDir) error {
	if err := context.Cause(ctx); err != nil || want.Hash == have.Hash {
		return err
	}
	wanted, err := p.want.readDir(want)
	if err != nil {
		return err
	}
	had, err := p.have.readDir(have)
	if err != nil {
		return err
	}
	if isGitDir(wanted) || isGitDir(had) {
		if git, err = p.openGitDir(dir, wanted, had); err != nil {
			return err
		}
		if len(git.others) > 0 && !isGitDir(wanted) {
			p.leave(dir, have, "other worktrees use it")
			return nil
		}
		git.removed = !want.exists()
		for _, ref := range git.spared {
			p.leave(path.Join(dir, ref), entry{}, "new, and perhaps another worktree's")
		}
		// Objects come back before the refs that name them.
		if err := p.compare(ctx, path.Join(dir, "objects"), findEntry(wanted, "objects"), findEntry(had, "objects"), git); err != nil {
			return err
		}
	}
	// Removals come first: they make room, and a file system may not tell two names apart by their case.
	ignored := slices.ContainsFunc(wanted, func(e entry) bool { return e.LeftOut == wire.Ignored && !e.Mode.IsDir() })
	for _, e := range had {
		if findEntry(wanted, e.Name).Name != "" {
			continue
		}
		if ignored { // The checkpoint holds only the tracked files of this directory.
			e.LeftOut = wire.Ignored
		}
		if err := p.compare(ctx, wire.TreePath(dir, e.Name), entry{}, e, git); err != nil {
			return err
		}
	}
	for _, e := range wanted {
		if git != nil && git.path == dir && e.Name == "objects" {
			continue
		}
		if err := p.compare(ctx, wire.TreePath(dir, e.Name), e, findEntry(had, e.Name), git); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) leave(name string, e entry, reason string) {
	p.leftAlone = append(p.leftAlone, LeftOut{Path: p.display(name, e.Mode), Reason: reason})
}

// display returns a path as a reader is shown it.
func (p *plan) display(name string, mode fs.FileMode) string {
	if name = path.Join(p.label, name); mode.IsDir() {
		return name + "/"
	}
	return name
}

// findEntry returns the entry of a name, or the zero entry.
func findEntry(sorted []entry, name string) entry {
	if i, found := slices.BinarySearchFunc(sorted, name, func(e entry, name string) int { return strings.Compare(e.Name, name) }); found {
		return sorted[i]
	}
	return entry{}
}

// findPath returns the entry at a path below dir, or the zero entry.
func (s *snapshot) findPath(dir entry, path string) (entry, error) {
	for name := range strings.SplitSeq(path, "/") {
		if !dir.isDir() {
			return entry{}, nil
		}
		entries, err := s.readDir(dir)
		if err != nil {
			return entry{}, err
		}
		dir = findEntry(entries, name)
	}
	return dir, nil
}
