package gitmirror

import (
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// These match a file's name within its own git directory. What matches none stays in the sandbox.
var (
	// history belongs to all the worktrees.
	history = regexp.MustCompile(`^(packed-refs|shallow|(refs|logs/refs|reftable|objects|lfs/objects)/.+)$`)
	// checkout belongs to one worktree.
	checkout = regexp.MustCompile(`^(HEAD|index|sharedindex\.\w+|logs/HEAD|[A-Z_]+_HEAD|(MERGE|SQUASH)_MSG|MERGE_(MODE|AUTOSTASH)|AUTO_MERGE|COMMIT_EDITMSG|info/sparse-checkout)$`)
	// steps can hold commands. The sandbox may finish the user's rebase, and so delete them, but not write them.
	steps = regexp.MustCompile(`^(rebase-merge|rebase-apply|sequencer)/`)
	// vital files come back if the sandbox deletes them.
	vital = regexp.MustCompile(`^(HEAD|index|packed-refs|logs/HEAD|commondir|gitdir|sharedindex\.\w+)$`)
)

// These match the name of a directory within the common git directory.
var (
	submoduleDir = regexp.MustCompile(`^(worktrees/[^/]+/)?modules/`)
	// sandboxData can hold files of any name from the sandbox, and so a whole repository.
	sandboxData = regexp.MustCompile(`modules/.+/(refs|reftable|objects|lfs|annex)(/|$)`)
)

// sharedNames are the directories of a git directory that hold only data, and much of it. refs is not one:
// it makes sense only with packed-refs, which cannot be shared, so a branch would vanish while git gc packs it.
var sharedNames = []string{"objects", "reftable", "lfs", "annex"}

// sharedDirs finds those of the repository, its submodules and any bare repository that is kept in it.
func (m *Mirror) sharedDirs() (dirs []string) {
	_ = fs.WalkDir(m.host.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !slices.Contains(sharedNames, entry.Name()) {
			return nil //nolint:nilerr // What cannot be read is not shared.
		}
		parent := path.Dir(name)
		if !stampOf(m.host.Lstat(path.Join(parent, "HEAD"))).exists() || !stampOf(m.host.Lstat(path.Join(parent, "config"))).exists() {
			return nil
		}
		dirs = append(dirs, name)
		return fs.SkipDir
	})
	return dirs
}

// split returns the innermost git directory that holds a file, and the file's name within it.
func (p *pass) split(name string) (dir, rest string) {
	dir, rest = ".", name
	for {
		first, below, nested := strings.Cut(rest, "/")
		inner := ""
		switch {
		case !nested:
		case first == "worktrees" && strings.Contains(below, "/"):
			id, _, _ := strings.Cut(below, "/")
			inner = path.Join(dir, first, id)
		case first == "modules" || strings.HasSuffix(first, ".git"):
			// A submodule's name can have slashes. The user's side decides where it ends, if it can.
			if inner = firstWithHead(p.onHost, dir, rest); inner == "" {
				inner = firstWithHead(p.inSandbox, dir, rest)
			}
		}
		if inner == "" {
			return dir, rest
		}
		dir, rest = inner, name[len(inner)+1:]
	}
}

func firstWithHead(files map[string]stamp, dir, rest string) string {
	for part := range strings.SplitSeq(path.Dir(rest), "/") {
		if dir = path.Join(dir, part); part != "modules" && files[dir+"/HEAD"].exists() {
			return dir
		}
	}
	return ""
}

func isWorktree(dir string) bool { return path.Base(path.Dir(dir)) == "worktrees" }

// owns reports whether the working tree of a git directory is the sandbox's to change.
func (p *pass) owns(dir string) bool {
	owned, known := p.owned[dir]
	if known {
		return owned
	}
	switch name := dir + "/gitdir"; {
	case dir == p.own:
		owned = true
	case isWorktree(dir):
		side, version := p.host, p.onHost[name]
		if !version.exists() {
			side, version = p.sandbox, p.inSandbox[name]
		}
		text, _ := read(side, name, version, maxConfigBytes)
		owned = len(text) > 0 && within(p.workspace, absolute(filepath.Join(p.common, dir), strings.TrimSpace(string(text))))
	case dir != ".":
		owned = p.own == "." || within(p.own, dir)
	}
	p.owned[dir] = owned
	return owned
}

// mayWrite reports whether the sandbox's version of a file may replace the user's.
func (p *pass) mayWrite(dir, rest string) bool {
	if isWorktree(dir) && (rest == "gitdir" || rest == "commondir") {
		return p.owns(dir) && !p.onHost[dir+"/"+rest].exists()
	}
	if strings.HasPrefix(rest, "sharedindex.") && p.onHost[path.Join(dir, rest)].exists() {
		return false // It is part of an index whose gitlinks have been checked.
	}
	return dir == "." && history.MatchString(rest) || p.owns(dir) && (history.MatchString(rest) || checkout.MatchString(rest))
}

// mayDelete reports whether a file that the sandbox has deleted goes for the user too.
func (p *pass) mayDelete(dir, rest string) bool {
	if !p.inSandbox["HEAD"].exists() {
		return false // The copy has been wiped.
	}
	if isWorktree(dir) && dir != p.own {
		// git worktree remove deletes the files in any order, so an earlier pass may have taken gitdir.
		return p.owns(dir) || !p.onHost[dir+"/gitdir"].exists()
	}
	return p.inSandbox[path.Join(dir, "HEAD")].exists() && !vital.MatchString(rest) && (p.mayWrite(dir, rest) || p.owns(dir) && steps.MatchString(rest))
}
