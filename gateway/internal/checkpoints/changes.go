package checkpoints

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// maxChanges is how many paths Changes lists.
	maxChanges = 10_000
	// maxRefBytes bounds a HEAD or a ref that is read from the sandbox.
	maxRefBytes = 4096
)

// The kinds of Change.
const (
	Added    = "added"
	Modified = "modified"
	Deleted  = "deleted"
)

// A Change is one path that differs.
type Change struct {
	// Path is relative to the workspace, or absolute in a git directory outside it. A directory's ends in a slash.
	Path string `json:"path"`
	Kind string `json:"kind"`
	// Patch is a unified diff, or a line that says why there is none. Only Diff sets it.
	Patch string `json:"patch,omitempty"`
}

// Changes lists what differs between a checkpoint and a workspace, but for git's objects and logs.
type Changes struct {
	// Files has the first ten thousand of the Count changes.
	Files []Change `json:"files"`
	Count int      `json:"count"`
	// LeftAlone names the first hundred paths that may differ too, but that no checkpoint could bring back.
	LeftAlone []LeftOut `json:"left_alone,omitempty"`
}

// makePlans returns the plan for the workspace, and then that for a git directory outside it, if there is one.
func makePlans(ctx context.Context, runner *link.Runner, want, have *snapshot, sameSandbox bool) ([]*plan, error) {
	workspace, err := runner.Locate(ctx, wire.Locate{Path: runner.Info.WorkingDir})
	if err != nil {
		return nil, err
	}
	read := func(path string) (string, error) { return readRef(ctx, runner, path) }
	work := &plan{want: want, have: have, root: workspace.Path, read: read}
	work.keepsGitLink = !sameSandbox && want.GitDir != ""
	if err := work.compareEntries(ctx, ".", want.work, have.work, nil); err != nil || want.GitDir == "" {
		return []*plan{work}, err
	}
	git := &plan{want: want, have: have, root: want.GitDir, label: want.GitDir, read: read}
	switch {
	case have.GitDir == want.GitDir && have.Worktree == want.Worktree:
		err = git.compareEntries(ctx, ".", want.git, have.git, nil)
	case sameSandbox && isGone(ctx, runner, want.GitDir):
		err = git.compareEntries(ctx, ".", want.git, entry{}, nil)
	case sameSandbox:
		git.leave(".", want.git, "the workspace had lost its link to it: restore the checkpoint once more")
	default:
		git.leave(".", want.git, "outside the workspace")
	}
	return []*plan{work, git}, err
}

// isGone reports whether a directory is missing or empty.
func isGone(ctx context.Context, runner *link.Runner, dir string) bool {
	entries, err := runner.LstatAll(ctx, dir)
	return err == nil && len(entries) == 0 || err != nil && fault.From(err).Code == fault.NotFound
}

func readRef(ctx context.Context, runner *link.Runner, path string) (string, error) {
	content, _, err := runner.Read(ctx, path, func(string) error { return fault.New(fault.NotFound, "%q is behind a link", path) })
	if err != nil && fault.From(err).Code == fault.Unreachable {
		return "", err
	} else if content == nil {
		return "", nil
	}
	defer func() { _ = content.Close() }()
	text, err := io.ReadAll(io.LimitReader(content, maxRefBytes))
	return string(text), err
}

// listChanges has describe say what each step means. Those of git directories come last.
func listChanges(plans []*plan, describe func(*plan, step) (Change, error)) (Changes, error) {
	changes := Changes{Files: []Change{}}
	for _, inGit := range []bool{false, true} {
		first := len(changes.Files)
		for _, p := range plans {
			for _, s := range p.steps {
				if s.unlisted || inGit != (p.label != "" || strings.Contains("/"+s.path, "/.git/")) {
					continue
				}
				if changes.Count++; changes.Count > maxChanges {
					continue
				}
				change, err := describe(p, s)
				if err != nil {
					return Changes{}, err
				}
				changes.Files = append(changes.Files, change)
			}
		}
		slices.SortStableFunc(changes.Files[first:], func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	}
	for _, p := range plans {
		changes.LeftAlone = append(changes.LeftAlone, p.leftAlone[:min(len(p.leftAlone), maxLeftOut-len(changes.LeftAlone))]...)
	}
	return changes, nil
}

// change describes how a path goes from one entry to another.
func (p *plan) change(name string, from, to entry) Change {
	switch {
	case !from.exists():
		return Change{Path: p.display(name, to.Mode), Kind: Added}
	case !to.exists():
		return Change{Path: p.display(name, from.Mode), Kind: Deleted}
	}
	return Change{Path: p.display(name, to.Mode), Kind: Modified}
}
