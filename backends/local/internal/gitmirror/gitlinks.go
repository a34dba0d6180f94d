package gitmirror

import (
	"fmt"
	"log/slog"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A gitlink is an index's entry for a submodule. Git enters its directory, even for git status, and runs what the
// settings of the repository there name. A command can write a .git into the working tree at any time, so a gitlink
// that a command controls is marked in the user's index as skip-worktree and assume-unchanged, which keeps git out.
// Either would do, but git drops the first in a sparse checkout, and the second when the entry changes.

type linkState int

const (
	absent linkState = iota
	unmarked
	marked
	// inConflict is a gitlink that git enters, but does not let be marked.
	inConflict
)

// gitlinks holds the gitlinks of an index, by path.
type gitlinks map[string]linkState

// A listing holds the gitlinks of one version of an index.
type listing struct {
	version stamp
	links   gitlinks
}

// in returns the paths of the gitlinks that are in one of the states.
func (g gitlinks) in(states ...linkState) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(link string) bool { return !slices.Contains(states, g[link]) })
}

func (m *Mirror) listGitlinks(dir, index string) (gitlinks, error) {
	const typeBits, gitlinkType = 0o170000, 0o160000
	text, err := m.gitOnIndex(dir, index, nil, "ls-files", "--stage", "-v", "-z")
	links := gitlinks{}
	for entry := range strings.SplitSeq(text, "\x00") {
		tag, entry, _ := strings.Cut(entry, " ")
		digits, entry, _ := strings.Cut(entry, " ")
		if mode, _ := strconv.ParseUint(digits, 8, 32); mode&typeBits != gitlinkType {
			continue
		}
		switch stage, link, _ := strings.Cut(entry, "\t"); {
		case links[link] != absent || !strings.HasSuffix(stage, " 0"):
			links[link] = inConflict
		case tag == "s":
			links[link] = marked
		default:
			links[link] = unmarked
		}
	}
	return links, err
}

// usersGitlinks returns those of the user's index, or none if git cannot read it.
func (m *Mirror) usersGitlinks(dir string) gitlinks {
	name := path.Join(dir, "index")
	version := stampOf(m.host.Lstat(name))
	if last := m.listings[dir]; last.version == version {
		return last.links
	}
	links, err := m.listGitlinks(dir, filepath.Join(m.common, name))
	if err == nil {
		m.listings[dir] = listing{version, links}
	}
	return links
}

// setMarks marks gitlinks in a scratch index, or with the prefix "--no-" in place of "--" clears their marks.
func (m *Mirror) setMarks(dir, index, prefix string, links []string) error {
	if len(links) == 0 {
		return nil
	}
	for _, flag := range []string{"assume-unchanged", "skip-worktree"} { // One run sets only one.
		if _, err := m.gitOnIndex(dir, index, []byte(strings.Join(links, "\x00")+"\x00"), "update-index", prefix+flag, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// mark fails if a gitlink is left unmarked, as one in conflict is.
func (m *Mirror) mark(dir, index string, links []string) error {
	if len(links) == 0 {
		return nil
	}
	if err := m.setMarks(dir, index, "--", links); err != nil {
		return fmt.Errorf("keep your git out of a nested repository: %w", err)
	}
	now, err := m.listGitlinks(dir, index)
	if err != nil {
		return err
	}
	var added []string
	users := m.usersGitlinks(dir)
	for _, link := range links {
		if now[link] != marked {
			return fmt.Errorf("git does not let the nested repository %q be marked as skip-worktree", link)
		}
		if users[link] != marked {
			added = append(added, link)
		}
	}
	if len(added) > 0 {
		slog.Warn("your git now skips nested repositories whose settings the sandbox can write: once you have checked their .git, "+
			"stop the gateway and run git update-index on them with --no-skip-worktree, then with --no-assume-unchanged",
			"git_dir", filepath.Join(m.common, dir), "count", len(added), "paths", added[:min(len(added), 10)])
	}
	return nil
}

// markNewGitlinks marks, in an index on its way out, all the gitlinks but the user's own.
func (m *Mirror) markNewGitlinks(dir, index string) error {
	links, err := m.listGitlinks(dir, index)
	if err != nil || len(links) == 0 {
		return err
	}
	users := m.usersGitlinks(dir)
	return m.mark(dir, index, slices.DeleteFunc(links.in(unmarked, inConflict), func(link string) bool {
		return users[link] == links[link] || users[link] != marked && m.checkedOut[submodule{dir, link}]
	}))
}
