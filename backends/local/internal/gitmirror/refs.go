package gitmirror

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"strings"
)

// order says when a file has its turn in a pass. A ref that git has packed must arrive in packed-refs before
// its own file goes, and the branch a/b must go before the branch a arrives. A split index needs its shared part.
func (p *pass) order(name string) int {
	last := p.state.Files[name]
	switch {
	case path.Base(name) == packedRefs || strings.HasPrefix(path.Base(name), "sharedindex."):
		return 0
	case isRefOrLog(name) && (last.Host.exists() && !p.onHost[name].exists() || last.Sandbox.exists() && !p.inSandbox[name].exists()):
		return 1
	}
	return 2
}

func isRefOrLog(name string) bool { return strings.Contains("/"+name, "/refs/") }

// syncRef brings the file of one ref in step. A change beats a deletion, since git also deletes the file
// when it packs the ref.
func (p *pass) syncRef(dir, rest string) (host, sandbox stamp, err error) {
	name := path.Join(dir, rest)
	last, host, sandbox := p.state.Files[name], p.onHost[name], p.inSandbox[name]
	hostChanged, sandboxChanged := host != last.Host, sandbox != last.Sandbox
	switch {
	case !host.exists() && !sandboxChanged:
		return host, stamp{}, p.removeRef(p.sandbox, dir, name, sandbox)
	case !sandbox.exists() && !hostChanged && p.mayDelete(dir, rest):
		return stamp{}, sandbox, p.removeRef(p.host, dir, name, host)
	case sandbox.exists() && (!hostChanged || !host.exists() || rest == "refs/stash" && sandboxChanged && sandbox.Modified > host.Modified):
		host, err = p.copyFile(p.sandbox, p.host, name, sandbox, host)
	default:
		if sandboxChanged && sandbox.exists() && last.Sandbox.exists() && strings.HasPrefix(rest, "refs/heads/") {
			slog.Warn("you and the sandbox moved a branch at once, and yours was kept: git reflog has the sandbox's commits", "branch", rest)
		}
		sandbox, err = p.copyFile(p.host, p.sandbox, name, host, sandbox)
	}
	return host, sandbox, err
}

// removeRef deletes a version of a ref's file under git's lock, provided that packed-refs is in step.
func (p *pass) removeRef(side *os.Root, dir, name string, version stamp) error {
	packed := path.Join(dir, packedRefs)
	if last := p.state.Files[packed]; stampOf(p.host.Lstat(packed)) != last.Host || stampOf(p.sandbox.Lstat(packed)) != last.Sandbox {
		return errBusy
	}
	lock, err := side.OpenFile(name+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return errBusy
	} else if err != nil {
		return err
	}
	_ = lock.Close()
	defer remove(side, name+".lock")
	if stampOf(side.Lstat(name)) != version {
		return errBusy
	}
	return side.Remove(name)
}
