package gitmirror

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A repository is the one that a workspace belongs to. Its paths have no symlinks in them.
type repository struct {
	workspace string
	// top is the root of the working tree: the workspace, or a directory above it.
	top string
	// common is the git directory that all the worktrees share.
	common string
	// own is the git directory of top, relative to common: "." or worktrees/NAME.
	own string
	// program is the path of git.
	program string
}

// findRepository returns nil if the workspace is in no repository of the user's. It does not ask git,
// which would follow a .git file that a command has pointed at any other repository.
func findRepository(workspace string, writable []string) *repository {
	r := &repository{workspace: realPath(workspace), own: ".", program: findGit(writable)}
	if r.workspace == "" || r.program == "" {
		return nil
	}
	for r.top = r.workspace; ; r.top = filepath.Dir(r.top) {
		// A repository of the whole home holds the user's settings, and is not the project's.
		if r.top == "/" || r.top != r.workspace && r.top == realPath(os.Getenv("HOME")) {
			return nil
		}
		r.common = filepath.Join(r.top, ".git")
		info, err := os.Lstat(r.common)
		if err != nil {
			continue
		}
		owner, _ := info.Sys().(*syscall.Stat_t)
		if int(owner.Uid) != os.Geteuid() || !info.IsDir() && !r.followGitFile() {
			return nil
		}
		if _, err := os.Stat(filepath.Join(r.common, "HEAD")); err != nil {
			return nil
		}
		return r
	}
}

// followGitFile finds the git directory of a linked worktree or a submodule, which must point back at top.
func (r *repository) followGitFile() bool {
	gitFile := filepath.Join(r.top, ".git")
	dir := pathFrom(r.top, strings.TrimPrefix(readLine(gitFile), "gitdir: "))
	if dir == "" || realPath(gitFile) != gitFile {
		return false
	}
	if parent := filepath.Dir(dir); filepath.Base(parent) == "worktrees" {
		r.common, r.own = filepath.Dir(parent), "worktrees/"+filepath.Base(dir)
		return pathFrom(dir, readLine(filepath.Join(dir, "gitdir"))) == gitFile
	}
	r.common = dir
	worktree, err := r.git(nil, nil, "config", "--file", filepath.Join(dir, "config"), "core.worktree")
	return err == nil && pathFrom(dir, strings.TrimSpace(worktree)) == r.top
}

// findGit returns the first git on PATH that the sandbox cannot replace.
func findGit(writable []string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := exec.LookPath(filepath.Join(dir, "git"))
		if program = realPath(program); err == nil && !slices.ContainsFunc(writable, func(w string) bool {
			return within(w, dir) || within(realPath(w), dir) || within(realPath(w), program)
		}) {
			return program
		}
	}
	return ""
}

// git runs git with none of the user's own settings.
func (r *repository) git(env []string, stdin []byte, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(r.program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = "/", bytes.NewReader(stdin), &stderr
	cmd.Env = append(env, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("run git: %w: %q", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// readLine returns the text of a short file, or "" if there is none.
func readLine(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// realPath returns "" for a path that does not exist.
func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func pathFrom(dir, path string) string { return realPath(absolute(dir, path)) }

func within(dir, path string) bool { return dir != "" && strings.HasPrefix(path+"/", dir+"/") }
