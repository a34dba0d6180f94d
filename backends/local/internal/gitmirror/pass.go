package gitmirror

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// lockReason is in the lock that keeps the sandbox's git from pruning a worktree whose files it cannot see.
const lockReason = "outside the sandbox\n"

// A pass compares the two sides once.
type pass struct {
	*Mirror
	onHost, inSandbox map[string]stamp
	owned             map[string]bool
}

func (m *Mirror) pass() (failure error) {
	m.state.Shared = slices.DeleteFunc(slices.Clone(m.state.Shared), func(dir string) bool {
		_, err := m.host.Lstat(dir)
		return errors.Is(err, os.ErrNotExist)
	})
	p := &pass{m, m.list(m.host), m.list(m.sandbox), map[string]bool{}}
	names := slices.Concat(slices.Collect(maps.Keys(p.onHost)), slices.Collect(maps.Keys(p.inSandbox)), slices.Collect(maps.Keys(m.state.Files)))
	slices.Sort(names)
	names = slices.Compact(names)
	slices.SortStableFunc(names, func(a, b string) int { return p.order(a) - p.order(b) })
	for _, name := range names {
		if err := p.syncFile(name); err != nil && !errors.Is(err, errBusy) && failure == nil {
			failure = fmt.Errorf("cannot keep %q in step with the sandbox's copy: %w", path.Join(m.common, name), err)
		}
	}
	p.lockOtherWorktrees()
	return errors.Join(failure, m.markReplacedSubmodules())
}

// syncFile brings one file in step. If both sides have changed it and it cannot be merged, the user's wins.
func (p *pass) syncFile(name string) (err error) {
	last, host, sandbox := p.state.Files[name], p.onHost[name], p.inSandbox[name]
	if !host.exists() && !sandbox.exists() {
		delete(p.state.Files, name)
		return nil
	}
	if host == last.Host && sandbox == last.Sandbox {
		return nil
	}
	dir, rest := p.split(name)
	ownIndex := name == path.Join(p.own, "index")
	if ownIndex && host != last.Host && sandbox != last.Sandbox && sandbox.exists() && p.onlyRefreshed(name) {
		last.Host = host
	}
	mergeable := (rest == packedRefs || strings.HasPrefix(rest, "logs/")) && sandbox.exists() && (host.exists() || rest == stashLog)
	switch {
	case mergeable && host != last.Host && sandbox != last.Sandbox && p.mayWrite(dir, rest):
		host, sandbox, err = p.mergeFile(dir, rest)
	case strings.HasPrefix(rest, "refs/") && p.mayWrite(dir, rest):
		host, sandbox, err = p.syncRef(dir, rest)
	case rest == "config" && !isWorktree(dir) && (host.exists() || !last.Host.exists()):
		return p.syncConfig(dir, name)
	case !host.exists() && last.Host.exists():
		if rest == "HEAD" && dir != "." {
			_ = p.sandbox.RemoveAll(dir) // Git would take what is left for a broken submodule.
		}
		if step := path.Join(dir, steps.FindString(rest)); step != dir {
			if _, err := p.host.Lstat(step); err != nil {
				_ = p.sandbox.RemoveAll(step) // The user has ended a rebase that the sandbox took part in.
			}
		}
		remove(p.sandbox, name)
		sandbox = stamp{}
	case host == last.Host && !sandbox.exists() && p.mayDelete(dir, rest):
		remove(p.host, name)
		host = stamp{}
	case host != last.Host || !sandbox.exists():
		sandbox, err = p.copyFile(p.host, p.sandbox, name, host, sandbox)
	case !p.mayWrite(dir, rest):
		return nil
	case rest == "commondir":
		host, err = replaceText(p.host, name, host, sandbox, []byte("../..\n"))
	default:
		host, err = p.copyFile(p.sandbox, p.host, name, sandbox, host)
	}
	if err == nil {
		p.state.Files[name] = record{Host: host, Sandbox: sandbox}
		if ownIndex || rest == packedRefs || rest == stashLog {
			p.keep(name, host)
		}
	}
	return err
}

// copyFile replaces the version old of a file, and returns the new one.
func (p *pass) copyFile(from, to *os.Root, name string, version, old stamp) (stamp, error) {
	dir, rest := p.split(name)
	if rest == "index" && p.owns(dir) {
		index, err := p.convertIndex(from, dir, version)
		if err != nil {
			return old, err
		}
		return replaceText(to, name, old, version, index)
	}
	if rest == "HEAD" && !old.exists() && !isWorktree(dir) {
		if err := errors.Join(to.MkdirAll(dir+"/refs", 0o777), to.MkdirAll(dir+"/objects", 0o777)); err != nil {
			return old, err
		}
	}
	f, err := open(from, name, version)
	if err != nil {
		return old, err
	}
	defer func() { _ = f.Close() }()
	return replace(to, name, old, version, f)
}

// lockOtherWorktrees locks, in the copy only, each worktree of the user's that is outside the workspace.
// git gc then keeps the objects that only such a worktree uses.
func (p *pass) lockOtherWorktrees() {
	for name, version := range p.onHost {
		dir := path.Dir(name)
		if strings.HasSuffix(name, "/gitdir") && isWorktree(dir) && !p.owns(dir) && !p.inSandbox[dir+"/locked"].exists() {
			_, _ = replaceText(p.sandbox, dir+"/locked", stamp{}, version, []byte(lockReason))
		}
	}
	for name, version := range p.inSandbox {
		if dir := path.Dir(name); strings.HasSuffix(name, "/locked") && isWorktree(dir) && !p.onHost[dir+"/gitdir"].exists() {
			if text, _ := read(p.sandbox, name, version, maxConfigBytes); string(text) == lockReason {
				remove(p.sandbox, name)
			}
		}
	}
}
