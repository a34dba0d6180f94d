package gitmirror

import (
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxFileBytes bounds an index, a reflog or packed-refs that is read into memory.
const maxFileBytes = 1 << 30

// editIndex returns a version of an index as edit leaves it in a scratch file.
func (m *Mirror) editIndex(side *os.Root, name string, version stamp, edit func(file string) error) ([]byte, error) {
	index, err := read(side, name, version, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := m.scratch(index)
	if err == nil {
		err = edit(file)
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

// convertIndex returns one side's index of the git directory dir for the other side.
func (p *pass) convertIndex(from *os.Root, dir string, version stamp) ([]byte, error) {
	name := path.Join(dir, "index")
	return p.editIndex(from, name, version, func(file string) error {
		if from == p.host {
			if err := p.setMarks(dir, file, "--no-", p.usersGitlinks(dir).in(marked)); err != nil {
				return err
			}
		}
		if dir == p.own && p.top != p.workspace {
			if err := p.convertFilesOutside(from, name, file); err != nil {
				return err
			}
		}
		if from == p.host {
			return nil
		}
		return p.markNewGitlinks(dir, file)
	})
}

// convertFilesOutside edits an index where the workspace is a subdirectory. In the sandbox the
// files outside it are marked skip-worktree, so that git does not take them for deleted.
func (p *pass) convertFilesOutside(from *os.Root, name, file string) (err error) {
	flag, tag := "--skip-worktree", "H "
	var usersOwn map[string]bool
	if from == p.sandbox {
		flag, tag = "--no-skip-worktree", "S "
		if usersOwn, err = p.filesOutside(filepath.Join(p.common, name), tag); err != nil {
			return err
		}
		p.warnOfChangesOutside(filepath.Join(p.common, name), file)
	}
	outside, err := p.filesOutside(file, tag)
	if err != nil {
		return err
	}
	var paths []byte
	for path := range outside {
		if !usersOwn[path] {
			paths = append(append(paths, path...), 0)
		}
	}
	_, err = p.gitOnIndex(p.own, file, paths, "update-index", flag, "-z", "--stdin")
	return err
}

// warnOfChangesOutside names the files outside the workspace that differ between two indexes, as after a
// switch of branch. To update them would let the sandbox write outside its workspace.
func (p *pass) warnOfChangesOutside(before, after string) {
	count := map[string]int{}
	for _, index := range []string{before, after} {
		listing, _ := p.gitOnIndex(p.own, index, nil, "ls-files", "--stage", "-z")
		for entry := range strings.SplitSeq(listing, "\x00") {
			count[entry]++
		}
	}
	changed := map[string]bool{}
	for entry, n := range count {
		if _, path, found := strings.Cut(entry, "\t"); found && n == 1 && !within(p.workspace, filepath.Join(p.top, path)) {
			changed[path] = true
		}
	}
	if files := slices.Sorted(maps.Keys(changed)); len(files) > 0 {
		slog.Warn("the sandbox's git cannot update files outside the workspace, so they now show as changed: "+
			"use git restore on those that you have not edited, or serve the top of the repository",
			"count", len(files), "files", files[:min(len(files), 10)])
	}
}

// filesOutside returns the files of an index that are outside the workspace and have a tag of git ls-files -t.
func (p *pass) filesOutside(index, tag string) (map[string]bool, error) {
	listing, err := p.gitOnIndex(p.own, index, nil, "ls-files", "-t", "-z")
	files := map[string]bool{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if path, tagged := strings.CutPrefix(entry, tag); tagged && !within(p.workspace, filepath.Join(p.top, path)) {
			files[path] = true
		}
	}
	return files, err
}

func (r *repository) gitOnIndex(dir, index string, stdin []byte, args ...string) (string, error) {
	env := []string{"GIT_INDEX_FILE=" + index, "GIT_DIR=" + filepath.Join(r.common, dir), "GIT_WORK_TREE=" + r.top}
	options := []string{"-C", r.top, "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false"}
	return r.git(env, stdin, append(options, args...)...)
}

// onlyRefreshed reports whether the user's index still stages what it did. An editor or a shell prompt
// rewrites it with each git status, which must not undo what the sandbox stages at that moment.
func (p *pass) onlyRefreshed(name string) bool {
	before, errBefore := p.gitOnIndex(p.own, p.kept(name), nil, "ls-files", "--stage", "-z")
	now, errNow := p.gitOnIndex(p.own, filepath.Join(p.common, name), nil, "ls-files", "--stage", "-z")
	return errBefore == nil && errNow == nil && before == now
}
