package checkpoints

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // Git's index format has it.
	"crypto/sha256"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	packedRefs = "packed-refs"
	// maxGitTextBytes bounds a file of git's that is read into memory.
	maxGitTextBytes = 64 << 20
	// maxWorktrees bounds the other worktrees of one repository.
	maxWorktrees = 1000
)

// These match a path within a git directory.
var (
	gitObjects = regexp.MustCompile(`^(objects|lfs|annex)(/|$)`)
	gitLogs    = regexp.MustCompile(`^(worktrees/[^/]+/)?logs(/|$)`)
	gitIndex   = regexp.MustCompile(`^(worktrees/[^/]+/)?index$`)
	// gitShared is what does not belong to the main worktree alone.
	gitShared = regexp.MustCompile(`^((objects|lfs|annex|refs|reftable|logs/refs|worktrees|hooks)(/|$)|(logs|info|info/exclude|packed-refs|shallow|config)$)`)
)

// A gitDir is a git directory in a plan. Others may rely on it, so not all of it is put back.
// Its methods accept nil, for a path that is in none.
type gitDir struct {
	path string
	// linked is set if the main worktree is another than the workspace, and still has its files here.
	linked bool
	// others has the directories, within this one, of the worktrees whose files are not being restored.
	others []string
	// removed is set if the checkpoint does not have the directory, which then goes like any other.
	removed bool
	// config is the checkpoint's.
	config entry
	// busy has the refs that stay because they may be another worktree's, with their lines in today's packed-refs.
	busy map[string]string
	// spared has those of them that no other worktree has checked out.
	spared []string
}

func isGitDir(entries []entry) bool {
	return findEntry(entries, "HEAD").exists() && findEntry(entries, "objects").isDir() && findEntry(entries, "refs").isDir()
}

func (p *plan) openGitDir(dir string, wanted, had []entry) (*gitDir, error) {
	git := &gitDir{path: dir, config: findEntry(wanted, "config"), busy: map[string]string{}}
	git.linked = p.label != "" && dir == "." && p.want.Worktree != "" && findEntry(had, "HEAD").exists()
	var worktrees []entry
	if list := findEntry(had, "worktrees"); list.isDir() {
		var err error
		if worktrees, err = p.have.readDir(list); err != nil {
			return nil, err
		}
	}
	if len(worktrees) > maxWorktrees {
		return nil, fault.New(fault.TooLarge, "%q has more than %d worktrees: remove some with git worktree prune", path.Join(p.root, dir), maxWorktrees)
	}
	if git.linked {
		git.others = append(git.others, ".")
	}
	for _, worktree := range worktrees {
		if other, err := p.isOtherWorktree(dir, worktree); err != nil {
			return nil, err
		} else if other {
			git.others = append(git.others, "worktrees/"+worktree.Name)
		}
	}
	for _, other := range git.others {
		if err := p.markBusy(git, other, findEntry(had, packedRefs)); err != nil {
			return nil, err
		}
	}
	if len(git.others) > 0 && isGitDir(wanted) {
		return git, p.spareNewRefs(git, wanted, had)
	}
	return git, nil
}

// isOtherWorktree reports whether an entry of a git directory's worktrees is for files that neither snapshot holds.
func (p *plan) isOtherWorktree(git string, worktree entry) (bool, error) {
	if worktree.LeftOut != 0 || p.label != "" {
		return worktree.LeftOut == wire.OtherWorktree, nil
	}
	file, err := p.have.findPath(worktree, "gitdir")
	if err != nil || !file.exists() {
		return false, err
	}
	text, err := readText(p.have, file, maxGitTextBytes)
	if err != nil {
		return false, err
	}
	if text = strings.TrimSpace(text); !path.IsAbs(text) {
		text = path.Join(p.root, git, "worktrees", worktree.Name, text)
	}
	below, inside := strings.CutPrefix(text, p.root+"/")
	if !inside {
		return true, nil
	}
	then, errThen := p.want.findPath(p.want.work, below)
	now, errNow := p.have.findPath(p.have.work, below)
	return !then.exists() && !now.exists(), cmp.Or(errThen, errNow)
}

// markBusy notes the branch of another worktree. One that has been deleted is not busy, so that it comes back.
func (p *plan) markBusy(git *gitDir, worktree string, packed entry) error {
	head, err := p.read(path.Join(p.root, git.path, worktree, "HEAD"))
	branch, onBranch := strings.CutPrefix(strings.TrimSpace(head), "ref: ")
	if err != nil || !onBranch || !strings.HasPrefix(branch, "refs/heads/") || path.Clean(branch) != branch {
		return err
	}
	loose, err := p.read(path.Join(p.root, git.path, branch))
	if err != nil {
		return err
	}
	refs, err := readText(p.have, packed, maxGitTextBytes)
	if loose != "" {
		git.busy[branch] = ""
	}
	for line := range strings.Lines(refs) {
		if packedName(line) == branch {
			git.busy[branch] = line
		}
	}
	return err
}

func packedName(line string) string {
	_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
	return name
}

// within returns the part of a path that is below the git directory.
func (g *gitDir) within(name string) string { return strings.TrimPrefix(name, g.path+"/") }

// spares reports whether a path stays as it is. Objects are only ever added, since another worktree may use them.
func (g *gitDir) spares(name string, want, have entry) bool {
	if g == nil || g.removed {
		return false
	}
	name = g.within(name)
	_, busy := g.busy[strings.TrimPrefix(name, "logs/")]
	staleLock := strings.HasSuffix(name, ".lock") && !want.isDir() && !have.exists()
	return busy || slices.Contains(g.others, name) || staleLock || !want.exists() && gitObjects.MatchString(name) || g.linked && !gitShared.MatchString(name)
}

func (g *gitDir) hides(name string) bool {
	return g != nil && (gitObjects.MatchString(g.within(name)) || gitLogs.MatchString(g.within(name)))
}

// adjust adds the step for an index or packed-refs that is not written as it was stored, and reports whether s is one.
// They are emptied rather than removed, which means the same to git: a local sandbox cannot remove the user's.
func (g *gitDir) adjust(p *plan, s *step) (adjusted bool, err error) {
	if g == nil || g.removed || s.want.Mode.Type() != 0 || s.have.Mode.Type() != 0 {
		return false, nil
	}
	name := g.within(s.path)
	switch s.isIndex = gitIndex.MatchString(name); {
	case name == "index" && !s.want.exists():
		s.text, err = g.emptyIndex(p.want)
	case name == packedRefs && (!s.want.exists() || len(g.busy) > 0):
		s.text, err = g.packedRefs(p.want, s.want)
	default:
		return false, nil
	}
	if !s.want.exists() {
		s.want.Mode = s.have.Mode
	}
	s.want.Hash, s.want.Size = plumbing.ComputeHash(plumbing.BlobObject, s.text), int64(len(s.text))
	if s.want.Hash != s.have.Hash {
		p.steps = append(p.steps, *s)
	}
	return true, err
}

func (g *gitDir) emptyIndex(from *snapshot) ([]byte, error) {
	config, err := readText(from, g.config, maxGitTextBytes)
	index, sum := []byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x00"), sha1.New() //nolint:gosec // See the import.
	if strings.Contains(config, "objectformat = sha256") {
		sum = sha256.New()
	}
	sum.Write(index)
	return sum.Sum(index), err
}

// packedRefs returns the checkpoint's packed refs, with the busy branches as they are now.
func (g *gitDir) packedRefs(from *snapshot, file entry) ([]byte, error) {
	stored, err := readText(from, file, maxGitTextBytes)
	text := []byte{}
	for line := range strings.Lines(stored) {
		// The header would promise an order.
		if _, busy := g.busy[packedName(line)]; !busy && line[0] != '#' {
			text = append(text, line...)
		}
	}
	for _, branch := range slices.Sorted(maps.Keys(g.busy)) {
		text = append(text, g.busy[branch]...)
	}
	return text, err
}

// readText returns a stored file, or "" for one that is missing or a directory.
func readText(from *snapshot, file entry, limit int64) (string, error) {
	if !file.exists() || file.isDir() {
		return "", nil
	}
	if file.Size > limit {
		return "", fault.New(fault.TooLarge, "%q is larger than %d bytes", file.Name, limit)
	}
	content, err := from.content(file)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(content)
	return string(text), err
}
