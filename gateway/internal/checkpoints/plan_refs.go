package checkpoints

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	branchPrefix = "refs/heads/"
	stashRef     = "refs/stash"
)

// spareNewRefs marks as busy the branches and stashes that were added since the checkpoint to a repository with other
// worktrees, where a person may have made them. The workspace's own branch is not among them. wanted and had
// are the entries of the git directory.
func (p *plan) spareNewRefs(git *gitDir, wanted, had []entry) error {
	then, errThen := p.want.readRefs(wanted)
	now, errNow := p.have.readRefs(had)
	own := "HEAD"
	if git.linked {
		own = p.want.Worktree + "/HEAD"
	}
	head, errHead := p.have.textAt(had, own)
	oldStashes, errOld := p.want.textAt(wanted, "logs/"+stashRef)
	stashes, errStashes := p.have.textAt(had, "logs/"+stashRef)
	if err := cmp.Or(errThen, errNow, errHead, errOld, errStashes); err != nil {
		return err
	}
	taken := map[string]bool{} // Git cannot have both the branches a and a/b.
	for name := range then {
		for ; name != "." && name != "/"; name = path.Dir(name) {
			taken[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		isNew := strings.HasPrefix(name, branchPrefix) && !taken[name] && strings.TrimSpace(head) != "ref: "+name
		for above := name; isNew && above != "."; above = path.Dir(above) {
			_, clashes := then[above]
			isNew = !clashes
		}
		if name == stashRef {
			isNew = len(stashes) > len(oldStashes) && strings.HasPrefix(stashes, oldStashes)
		}
		if _, busy := git.busy[name]; isNew && !busy {
			git.busy[name] = now[name]
			git.spared = append(git.spared, name)
		}
	}
	return nil
}

// readRefs returns the refs of a git directory, each with its line in packed-refs if it has one.
func (s *snapshot) readRefs(gitDir []entry) (map[string]string, error) {
	refs := map[string]string{}
	var addLoose func(name string, e entry) error
	addLoose = func(name string, e entry) error {
		if !e.isDir() {
			if e.exists() && !strings.HasSuffix(name, ".lock") {
				refs[name] = ""
			}
			return nil
		}
		entries, err := s.readDir(e)
		for _, below := range entries {
			err = cmp.Or(err, addLoose(name+"/"+below.Name, below))
		}
		return err
	}
	errLoose := addLoose("refs", findEntry(gitDir, "refs"))
	packed, err := s.textAt(gitDir, packedRefs)
	for line := range strings.Lines(packed) {
		if name := packedName(line); strings.HasPrefix(name, "refs/") {
			refs[name] = line
		}
	}
	return refs, cmp.Or(errLoose, err)
}

// textAt returns the file at a path in a git directory, or "" if there is none.
func (s *snapshot) textAt(gitDir []entry, name string) (string, error) {
	first, rest, nested := strings.Cut(name, "/")
	file := findEntry(gitDir, first)
	if nested {
		var err error
		if file, err = s.findPath(file, rest); err != nil {
			return "", err
		}
	}
	return readText(s, file, maxGitTextBytes)
}
