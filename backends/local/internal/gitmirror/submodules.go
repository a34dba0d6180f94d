package gitmirror

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxGitFileBytes bounds a .git file, which holds one path.
const maxGitFileBytes = 4096

// A submodule is the gitlink at path in the index of the git directory dir.
type submodule struct{ dir, path string }

// A dotGit is what git finds in a submodule's directory.
type dotGit struct {
	exists bool
	// mirrored is the git directory that it names, if the sandbox can write only to the copy of that one's settings.
	mirrored string
}

// findSubmodules records the submodules in the workspace that the user has checked out, however deep.
func (m *Mirror) findSubmodules() {
	m.checkedOut = map[submodule]bool{}
	m.walkSubmodules(m.own, m.top, func(s submodule, file string, found dotGit) {
		m.checkedOut[s] = found.exists
		if found.mirrored != "" {
			m.gitFiles = append(m.gitFiles, file)
		}
	})
}

// markReplacedSubmodules marks each gitlink whose directory has come to hold a repository that is not mirrored.
// No mount can prevent that in a submodule that is not checked out, since git submodule update must work.
func (m *Mirror) markReplacedSubmodules() (failure error) {
	if m.checkedOut == nil {
		return nil // The sandbox has not started.
	}
	replaced := map[string][]string{}
	m.walkSubmodules(m.own, m.top, func(s submodule, file string, found dotGit) {
		if found.mirrored != "" {
			return
		}
		if !found.exists || slices.Contains(m.gitFiles, file) {
			delete(m.checkedOut, s) // The file has gone, and its mount with it, as after git submodule deinit.
		}
		if found.exists && !m.checkedOut[s] && m.listings[s.dir].links[s.path] == unmarked {
			replaced[s.dir] = append(replaced[s.dir], s.path)
		}
	})
	for dir, links := range replaced {
		name, version := path.Join(dir, "index"), m.listings[dir].version
		index, err := m.editIndex(m.host, name, version, func(file string) error { return m.mark(dir, file, links) })
		if err == nil {
			_, err = replaceText(m.host, name, version, version, index)
		}
		if !errors.Is(err, errBusy) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// walkSubmodules watches and visits the .git of each directory in the workspace
// that the user's git enters from top, whose git directory is dir.
func (m *Mirror) walkSubmodules(dir, top string, visit func(s submodule, file string, found dotGit)) {
	for _, link := range m.usersGitlinks(dir).in(unmarked, inConflict) {
		tree := filepath.Join(top, link)
		below, inside := strings.CutPrefix(tree, m.workspace+"/")
		if !inside || !strings.HasPrefix(tree, top+"/") {
			continue
		}
		file := m.workspace
		for name := range strings.SplitSeq(below+"/.git", "/") {
			m.changes.addEntry(file, name)
			file = filepath.Join(file, name)
		}
		found := m.readDotGit(tree)
		visit(submodule{dir, link}, file, found)
		if found.mirrored != "" {
			m.walkSubmodules(found.mirrored, tree, visit)
		}
	}
}

func (m *Mirror) readDotGit(tree string) dotGit {
	unknown := dotGit{exists: true}
	if resolved := realPath(tree); resolved != tree {
		_, err := os.Lstat(tree)
		return dotGit{exists: err == nil} // Where a symlink leads is not watched.
	}
	file := filepath.Join(tree, ".git")
	if _, err := os.Lstat(file); err != nil {
		return dotGit{}
	}
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return unknown
	}
	defer func() { _ = f.Close() }()
	if !stampOf(f.Stat()).exists() {
		return unknown
	}
	text, err := io.ReadAll(io.LimitReader(f, maxGitFileBytes))
	if err != nil || len(text) == maxGitFileBytes {
		return unknown
	} else if len(text) == 0 {
		return dotGit{} // Git is writing it.
	}
	target, named := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), "gitdir: ")
	dir, inside := strings.CutPrefix(absolute(tree, target), m.common+"/")
	// In a path that is not clean, .. could follow a symlink.
	if !named || !inside || target != filepath.Clean(target) || strings.ContainsRune(target, 0) ||
		!submoduleDir.MatchString(dir) || sandboxData.MatchString(dir) {
		return unknown
	}
	return dotGit{exists: true, mirrored: dir}
}
