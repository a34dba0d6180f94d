package runner

import (
	"path/filepath"
	"strings"
)

// defaultBranch returns the default branch of the repository whose top is dir, or "".
// That is origin's HEAD, or else the first of the usual names that a branch has.
// It reads git's files, since starting git would slow every connection.
func defaultBranch(dir string) string {
	const maxLine = 1024
	read := func(dir, name string) string { return strings.TrimSpace(readHead(filepath.Join(dir, name), maxLine)) }
	follow := func(from, path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(from, path)
	}
	gitDir := filepath.Join(dir, ".git")
	if path, linked := strings.CutPrefix(read(dir, ".git"), "gitdir: "); linked {
		gitDir = follow(dir, path)
	}
	gitDir = follow(gitDir, read(gitDir, "commondir"))
	if branch, ok := strings.CutPrefix(read(gitDir, "refs/remotes/origin/HEAD"), "ref: refs/remotes/origin/"); ok {
		return branch
	}
	head, packed := read(gitDir, "HEAD"), readHead(filepath.Join(gitDir, "packed-refs"), maxProbeBytes)
	for _, branch := range []string{"main", "master", "trunk", "develop"} {
		if ref := "refs/heads/" + branch; head == "ref: "+ref || read(gitDir, ref) != "" || strings.Contains(packed, " "+ref+"\n") {
			return branch
		}
	}
	return ""
}
