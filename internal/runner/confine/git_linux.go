package confine

import (
	"path/filepath"
	"slices"
)

// gitGap is what Landlock alone leaves open: it cannot put one directory in the place of another.
const gitGap = "under Landlock alone, commands can leave hooks and settings in .git that your git will run, and can prune your other worktrees; " +
	"git works only if .git is a directory in the workspace"

// gitBinds puts the sandbox's copy of the git directory in the place of the real one. As mount
// points, neither it nor a .git file can be renamed or replaced.
func (v *view) gitBinds() []bindMount {
	if v.Git == nil {
		return nil
	}
	binds := []bindMount{{v.Git.Copy, v.Git.Dir, readWrite}}
	for _, name := range v.Git.Shared {
		if dir := filepath.Join(v.Git.Dir, name); isDir(dir) && resolve(dir)[0] == dir {
			binds = append(binds, bindMount{dir, dir, readWrite})
		}
	}
	if v.Git.GitFile != "" {
		binds = append(binds, bindMount{v.Git.GitFile, v.Git.GitFile, readOnly})
	}
	for _, file := range v.submoduleFiles() {
		binds = append(binds, bindMount{file, file, readOnly})
	}
	return binds
}

// gitPins keeps the directories that lead to a submodule's .git file from being renamed, by making them mount points.
// The workspace's own mount must then cover them all, or git mv could not move a file from one to another.
func (v *view) gitPins() []bindMount {
	var dirs []string
	for _, file := range v.submoduleFiles() {
		for dir := file; len(dir) > len(v.Git.Workspace); {
			dir = filepath.Dir(dir)
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	var binds []bindMount
	for _, dir := range slices.Compact(dirs) {
		binds = append(binds, bindMount{dir, dir, readOnly})
	}
	return binds
}

func (v *view) submoduleFiles() []string {
	if v.Git == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.Git.SubmoduleFiles), func(file string) bool {
		return !exists(file) || resolve(file)[0] != file || !v.contains(file)
	})
}
