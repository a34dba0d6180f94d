package gitmirror

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	packedRefs = "packed-refs"
	// stashLog is the list of stashes, and the only record of all but the newest.
	stashLog = "logs/refs/stash"
	// maxAncestorChecks bounds the runs of git for one merge.
	maxAncestorChecks = 100
)

// keep saves the version of a file that both sides now have, to tell later what each has changed.
func (p *pass) keep(name string, version stamp) {
	text, _ := read(p.host, name, version, maxFileBytes)
	_ = os.WriteFile(p.kept(name), text, 0o600) // Without it, the user's index wins, and a merge deletes nothing.
}

func (p *pass) kept(name string) string {
	return filepath.Join(p.dir, fmt.Sprintf("kept-%.8x", sha256.Sum256([]byte(name))))
}

// mergeFile combines packed-refs or a reflog that both sides have changed. Neither side may simply win:
// git deletes a ref's own file once the ref is in that side's packed-refs.
func (p *pass) mergeFile(dir, rest string) (host, sandbox stamp, err error) {
	name := path.Join(dir, rest)
	host, sandbox = p.onHost[name], p.inSandbox[name]
	hostText, hostErr := read(p.host, name, host, maxFileBytes)
	sandboxText, err := read(p.sandbox, name, sandbox, maxFileBytes)
	if err = errors.Join(hostErr, err); err != nil {
		return host, sandbox, err
	}
	base, _ := os.ReadFile(p.kept(name))
	older, newer, like := string(hostText), string(sandboxText), sandbox
	if host.Modified >= sandbox.Modified {
		older, newer, like = newer, older, host
	}
	var text []byte
	if rest == packedRefs {
		text = []byte(p.mergePackedRefs(dir, string(base), older, newer))
	} else {
		text = []byte(mergeReflogs(string(base), older, newer))
	}
	if host, err = replaceText(p.host, name, host, like, text); err == nil {
		sandbox, err = replaceText(p.sandbox, name, sandbox, like, text)
	}
	return host, sandbox, err
}

// mergePackedRefs leaves out the header, whose promises might not hold for both. Git needs none.
func (p *pass) mergePackedRefs(dir, base, older, newer string) string {
	was, merged, is := parsePackedRefs(base), parsePackedRefs(older), parsePackedRefs(newer)
	checks := 0
	for ref, lines := range is {
		other := merged[ref]
		if lines == was[ref] || lines == other {
			continue
		}
		// The side that packed last may not yet have seen the other's newest commits.
		if other != "" && other != was[ref] {
			if checks++; checks <= maxAncestorChecks && p.isAncestor(dir, lines, other) {
				continue
			}
		}
		merged[ref] = lines
	}
	for ref, lines := range was {
		if is[ref] == "" && merged[ref] == lines {
			delete(merged, ref)
		}
	}
	var text strings.Builder
	for _, ref := range slices.Sorted(maps.Keys(merged)) {
		text.WriteString(merged[ref])
	}
	return text.String()
}

// isAncestor reports whether one line of packed-refs names a commit in the history of another's.
func (p *pass) isAncestor(dir, line, of string) bool {
	ancestor, _, _ := strings.Cut(line, " ")
	commit, _, _ := strings.Cut(of, " ")
	_, err := p.git([]string{"GIT_DIR=" + filepath.Join(p.common, dir), "GIT_ALLOW_PROTOCOL="}, nil, "merge-base", "--is-ancestor", "--end-of-options", ancestor, commit)
	return err == nil
}

// parsePackedRefs returns each ref's line, followed for a tag by the line that says what it points at.
func parsePackedRefs(text string) map[string]string {
	refs, ref := map[string]string{}, ""
	for line := range strings.Lines(text) {
		if _, name, found := strings.Cut(line, " "); found && line[0] != '#' {
			ref = name
			refs[ref] = line
		} else if line[0] == '^' && ref != "" {
			refs[ref] += line
			ref = ""
		}
	}
	return refs
}

// mergeReflogs returns the entries of both logs in order of time, but for those of base that either has dropped.
func mergeReflogs(base, older, newer string) string {
	inBase, inOlder, inNewer := reflogEntries(base), reflogEntries(older), reflogEntries(newer)
	var lines []string
	for line := range strings.Lines(older) {
		if entry := reflogEntry(line); inNewer[entry] || !inBase[entry] {
			lines = append(lines, line)
		}
	}
	for line := range strings.Lines(newer) {
		if entry := reflogEntry(line); !inOlder[entry] && !inBase[entry] {
			lines = append(lines, line)
		}
	}
	slices.SortStableFunc(lines, func(a, b string) int { return cmp.Compare(reflogTime(a), reflogTime(b)) })
	return strings.Join(lines, "")
}

// reflogEntry returns a line without the ref's previous value, which git stash drop rewrites.
func reflogEntry(line string) string {
	_, entry, _ := strings.Cut(line, " ")
	return entry
}

func reflogEntries(text string) map[string]bool {
	entries := map[string]bool{}
	for line := range strings.Lines(text) {
		entries[reflogEntry(line)] = true
	}
	return entries
}

func reflogTime(line string) int64 {
	_, afterAddress, _ := strings.Cut(line, "> ")
	digits, _, _ := strings.Cut(afterAddress, " ")
	seconds, _ := strconv.ParseInt(digits, 10, 64)
	return seconds
}
