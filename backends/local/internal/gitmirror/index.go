package gitmirror

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFileBytes bounds an index, a reflog or packed-refs that is read into memory.
const maxFileBytes = 1 << 30

// convertIndex returns one side's index for the other side, where the workspace is a subdirectory. In the
// sandbox the files outside it are marked skip-worktree, so that git does not take them for deleted.
func (p *pass) convertIndex(from *os.Root, name string, version stamp) ([]byte, error) {
	index, err := read(from, name, version, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := p.scratch(index)
	if err != nil {
		return nil, err
	}
	flag, tag := "--skip-worktree", "H "
	var usersOwn map[string]bool
	if from == p.sandbox {
		flag, tag = "--no-skip-worktree", "S "
		if usersOwn, err = p.filesOutside(filepath.Join(p.common, name), tag); err != nil {
			return nil, err
		}
		p.warnOfChangesOutside(filepath.Join(p.common, name), file)
	}
	outside, err := p.filesOutside(file, tag)
	if err != nil {
		return nil, err
	}
	var paths []byte
	for path := range outside {
		if !usersOwn[path] {
			paths = append(append(paths, path...), 0)
		}
	}
	if _, err := p.gitOnIndex(file, paths, "update-index", flag, "-z", "--stdin"); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

// warnOfChangesOutside names the files outside the workspace that differ between two indexes, as after a
// switch of branch. To update them would let the sandbox write outside its workspace.
func (p *pass) warnOfChangesOutside(before, after string) {
	count := map[string]int{}
	for _, index := range []string{before, after} {
		listing, _ := p.gitOnIndex(index, nil, "ls-files", "--stage", "-z")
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
	listing, err := p.gitOnIndex(index, nil, "ls-files", "-t", "-z")
	files := map[string]bool{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if path, tagged := strings.CutPrefix(entry, tag); tagged && !within(p.workspace, filepath.Join(p.top, path)) {
			files[path] = true
		}
	}
	return files, err
}

func (p *pass) gitOnIndex(index string, stdin []byte, args ...string) (string, error) {
	env := []string{"GIT_INDEX_FILE=" + index, "GIT_DIR=" + filepath.Join(p.common, p.own), "GIT_WORK_TREE=" + p.top}
	options := []string{"-C", p.top, "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false"}
	return p.git(env, stdin, append(options, args...)...)
}

// onlyRefreshed reports whether the user's index still stages what it did. An editor or a shell prompt
// rewrites it with each git status, which must not undo what the sandbox stages at that moment.
func (p *pass) onlyRefreshed(name string) bool {
	before, errBefore := p.gitOnIndex(p.kept(name), nil, "ls-files", "--stage", "-z")
	now, errNow := p.gitOnIndex(filepath.Join(p.common, name), nil, "ls-files", "--stage", "-z")
	return errBefore == nil && errNow == nil && before == now
}
