package checkpoints

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sandgate/sandgate/internal/link"
)

const (
	// maxDiffFileBytes is the size above which a file's lines are not compared.
	maxDiffFileBytes = 1 << 20
	// One Diff compares no more files once it has read maxDiffReadBytes, or its patches hold maxPatchBytes.
	maxDiffReadBytes = 64 << 20
	maxPatchBytes    = 4 << 20
)

// DiffOptions say what a diff may show. Both must be set.
type DiffOptions struct {
	// Readable reports whether the content at an absolute path may be shown.
	Readable func(path string) bool
	// Mask hides secrets. It is given whole files, since a patch would break up a secret of several lines.
	Mask func(text string) string
}

// Diff returns what has changed since a checkpoint, which is what Restore would undo.
func (s *Store) Diff(ctx context.Context, runner *link.Runner, id string, options DiffOptions) (Changes, error) {
	then, err := s.snapshot(ctx, id)
	if err != nil {
		return Changes{}, err
	}
	defer then.close()
	now, err := s.current(ctx, runner, then)
	if err != nil {
		return Changes{}, err
	}
	defer now.close()
	plans, err := makePlans(ctx, runner, then, now, true)
	if err != nil {
		return Changes{}, err
	}
	d := differ{DiffOptions: options}
	return listChanges(plans, func(p *plan, s step) (change Change, err error) {
		change = p.change(s.path, s.want, s.have)
		if change.Patch, err = d.patch(p, s, change); err != nil {
			return change, err
		}
		if change.Kind == Modified && s.want.Mode != s.have.Mode {
			change.Patch = fmt.Sprintf("%s: mode %v became %v\n", patchName("", change.Path), s.want.Mode, s.have.Mode) + change.Patch
		}
		return change, context.Cause(ctx)
	})
}

// A differ makes the patches of one Diff.
type differ struct {
	DiffOptions
	read, written int64
}

func (d *differ) patch(p *plan, s step, change Change) (string, error) {
	omitted := func(why string) (string, error) { return patchName("", change.Path) + ": " + why + "\n", nil }
	switch {
	case s.want.isDir() || s.have.isDir() || s.want.Hash == s.have.Hash || s.isIndex || s.text != nil:
		return "", nil
	case !d.Readable(path.Join(p.root, s.path)):
		return omitted("not shown, since it may not be read")
	case max(s.want.Size, s.have.Size) > maxDiffFileBytes:
		return omitted("too large to compare")
	case d.read > maxDiffReadBytes || d.written > maxPatchBytes:
		return omitted("not shown, since the diff is too long")
	}
	d.read += s.want.Size + s.have.Size
	then, err := readText(p.want, s.want, maxDiffFileBytes)
	if err != nil {
		return "", err
	}
	now, err := readText(p.have, s.have, maxDiffFileBytes)
	if err != nil {
		return "", err
	}
	if !isText(then) || !isText(now) {
		return omitted("binary file")
	}
	from, to := patchName("a", change.Path), patchName("b", change.Path)
	switch change.Kind {
	case Added:
		from = "/dev/null"
	case Deleted:
		to = "/dev/null"
	}
	then, now = d.Mask(then), d.Mask(now)
	patch, err := udiff.ToUnified(from, to, then, udiff.Lines(then, now), udiff.DefaultContextLines)
	d.written += int64(len(patch))
	return patch, err
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// patchName quotes a name that could pass for more lines of a patch.
func patchName(prefix, name string) string {
	if prefix != "" {
		name = path.Join(prefix, name)
	}
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}
