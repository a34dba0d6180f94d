package tree

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A scope is what decides whether git ignores the entries of one directory.
type scope struct {
	// repo is nil outside a repository, where .gitignore files count all the same.
	repo *repository
	// path is the directory's, below the top of the worktree. It is empty at the top.
	path string
	// patterns has those that win last.
	patterns []pattern
	// ignored is set in an ignored directory, of which only tracked files count.
	ignored bool
}

// A pattern is a line of an ignore file.
type pattern struct {
	// base is the directory of the file, with a slash at the end unless it is the top.
	base, glob        string
	anchored, negated bool
}

// scopeOf returns the scope of a workspace, without its own .gitignore. A repository
// above the workspace does not count if it ignores the workspace.
func scopeOf(workspace, home string) scope {
	top, repo := workspace, openRepository(workspace)
	for repo == nil && top != "/" {
		top = filepath.Dir(top)
		repo = openRepository(top)
	}
	if repo == nil {
		return scope{}
	}
	s := topScope(repo, home)
	if rest, ok := below(top, workspace); ok {
		for name := range strings.SplitSeq(rest, "/") {
			var listed bool
			if s, listed = s.with(filepath.Join(top, s.path, ".gitignore")).enter(name); !listed {
				return scope{}
			}
		}
	}
	s.ignored = false
	return s
}

func topScope(repo *repository, home string) scope {
	config := readText(home+"/.config/git/config") + "\n" + readText(home+"/.gitconfig") + "\n" + readText(repo.common+"/config")
	usersFile := cmp.Or(setting(config, "excludesfile"), "~/.config/git/ignore")
	if rest, ok := strings.CutPrefix(usersFile, "~/"); ok {
		usersFile = home + "/" + rest
	}
	return scope{repo: repo}.with(usersFile).with(repo.common + "/info/exclude")
}

// reading returns the scope with what the directory dir, which has the sorted names, says about itself.
func (s scope) reading(dir string, names []string, home string) scope {
	if _, found := slices.BinarySearch(names, ".git"); found && (s.repo == nil || s.path != "") {
		if repo := openRepository(dir); repo != nil {
			s = topScope(repo, home)
		}
	}
	if _, found := slices.BinarySearch(names, ".gitignore"); found {
		s = s.with(dir + "/.gitignore")
	}
	return s
}

// escapeBraces is needed since git has no {a,b}.
var escapeBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

// with adds the patterns of an ignore file.
func (s scope) with(file string) scope {
	s.patterns = slices.Clip(s.patterns)
	for line := range strings.Lines(strings.TrimPrefix(readText(file), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); strings.HasSuffix(trimmed, `\`) && trimmed != line {
			line = trimmed + " "
		} else {
			line = trimmed
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		if s.path != "" {
			p.base = s.path + "/"
		}
		line, p.negated = strings.CutPrefix(line, "!")
		line = strings.TrimSuffix(line, "/") // Only directories are ever matched.
		p.anchored = strings.Contains(line, "/")
		if p.glob = escapeBraces.Replace(strings.TrimPrefix(line, "/")); strings.HasSuffix(p.glob, "/**") {
			p.glob += "/*" // To git, this does not match the directory itself.
		}
		s.patterns = append(s.patterns, p)
	}
	return s
}

// enter returns the scope of a subdirectory, and whether anything in it counts.
func (s scope) enter(name string) (_ scope, listed bool) {
	s.path = path.Join(s.path, name)
	if !s.ignored && !s.matches(name) {
		return s, true
	}
	submodule, hasTracked := s.repo.tracks(s.path)
	s.ignored = !submodule
	return s, submodule || hasTracked
}

// matches reports whether the patterns ignore the scope's own directory, which is called name.
func (s scope) matches(name string) bool {
	for _, p := range slices.Backward(s.patterns) {
		subject := name
		if p.anchored {
			subject = s.path[len(p.base):]
		}
		if matched, _ := doublestar.Match(p.glob, subject); matched {
			return !p.negated
		}
	}
	return false
}

// ignoresFile reports whether a file is left out. An ignored file such as .env is held, unless its directory is ignored.
func (s scope) ignoresFile(name string) bool {
	if !s.ignored {
		return false
	}
	tracked, _ := s.repo.tracks(s.path + "/" + name)
	return !tracked
}
