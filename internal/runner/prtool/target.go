package prtool

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// A target is the pull request that a command acts on.
type target struct {
	wire.PullRef
	remoteName string
	// unpushed is set if git knows of no push of the branch, and ahead if it has commits since the last.
	unpushed, ahead bool
}

func (t target) pushAdvice() string { return "run `git push -u " + t.remoteName + " HEAD`" }

// findTarget asks git for what the command line leaves out. remote is a name, a URL or empty.
func findTarget(remote string, number int) (t target, err error) {
	t.Number = number
	if isURL(remote) && number > 0 {
		t.Remote = remote
		return t, nil
	}
	names, err := git("remote")
	if err != nil {
		return t, fmt.Errorf("%w\nRun this in the repository's clone, or give a number and --remote URL", err)
	}
	branch, onBranch := strings.CutPrefix(gitValue("symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
	if !onBranch && number == 0 {
		return t, errors.New("HEAD is on no branch: switch to one, or give status or merge the pull request's number")
	}
	if t.remoteName, err = chooseRemote(remote, branch, strings.Fields(names)); err != nil {
		return t, err
	}
	if t.Remote = t.remoteName; isURL(t.Remote) {
		t.remoteName = "REMOTE" // A URL can hold a password.
	} else if t.Remote, err = git("remote", "get-url", "--push", "--", t.remoteName); err != nil {
		return t, err
	}
	if number == 0 {
		t.findBranch(branch)
	}
	return t, nil
}

// isURL tells a URL from the name of a remote, which cannot have a colon.
func isURL(remote string) bool { return strings.Contains(remote, ":") }

// chooseRemote returns the given remote, or else the one that git pushes branch to.
func chooseRemote(given, branch string, names []string) (string, error) {
	if given != "" && !isURL(given) && !slices.Contains(names, given) {
		return "", fmt.Errorf("there is no remote %q: `git remote -v` lists them", given)
	}
	if given != "" {
		return given, nil
	}
	for _, key := range []string{"branch." + branch + ".pushRemote", "remote.pushDefault", "branch." + branch + ".remote"} {
		if remote := gitValue("config", "--get", key); isURL(remote) || slices.Contains(names, remote) {
			return remote, nil
		}
	}
	switch {
	case slices.Contains(names, "origin"):
		return "origin", nil
	case len(names) == 1:
		return names[0], nil
	case len(names) == 0:
		return "", errors.New("this repository has no remote: add one with `git remote add origin URL`")
	}
	return "", fmt.Errorf("this repository has several remotes (%s): choose one with --remote, or push with `git push -u REMOTE HEAD`", strings.Join(names, ", "))
}

// findBranch sets the name that a local branch has on the forge.
func (t *target) findBranch(local string) {
	t.Branch = local
	tracking := "refs/remotes/" + t.remoteName + "/"
	upstream := strings.TrimPrefix(gitValue("config", "--get", "branch."+local+".merge"), "refs/heads/")
	// An upstream of another name may be where the branch was pushed, or only where it started from.
	// Git's log of the tracking ref says which commits went there by a push.
	if upstream != "" && upstream != local && gitValue("rev-parse", "--verify", "--quiet", tracking+local) == "" {
		pushed, isPush := strings.CutSuffix(gitValue("reflog", "-1", "--format=%H %gs", tracking+upstream, "--"), " update by push")
		history := strings.Fields(gitValue("reflog", "--format=%H", "refs/heads/"+local, "--"))
		if isPush && len(history) > 1 && slices.Contains(history[:len(history)-1], pushed) {
			t.Branch = upstream
		}
	}
	count, err := git("rev-list", "--count", tracking+t.Branch+"..HEAD", "--")
	// A clone of a single branch has no tracking ref for the others, even once they are pushed.
	t.unpushed, t.ahead = err != nil && upstream != t.Branch, err == nil && count != "0"
}

// git returns what a git command prints, or an error with what it complained of.
func git(args ...string) (string, error) {
	out, err := exec.Command("git", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.String()))
	}
	return strings.TrimSpace(string(out)), err
}

// gitValue is git for a setting or a ref, which is empty if there is none.
func gitValue(args ...string) string {
	out, _ := git(args...)
	return out
}
