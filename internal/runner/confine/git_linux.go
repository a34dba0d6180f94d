package confine

import "path/filepath"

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
	return binds
}
