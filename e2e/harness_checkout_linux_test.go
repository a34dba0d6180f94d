package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// release is the tag of a clone.
const release = "v1.2.3"

// clone returns a repository outside the checkout, with the checkout's files as
// they are now, committed or not.
func clone(t testing.TB) string {
	t.Helper()
	rig.Need(t, rig.Program("git", "git"), rig.Program("make", "make"))
	dir := rig.Dir(t)
	succeed(t, scriptIn("..", `set -e
		git -c safe.directory='*' ls-files -z --cached --others --exclude-standard |
			tar -c --null --ignore-failed-read -T - | tar -x --no-same-owner -C "$1"
		cd "$1"
		export GIT_CONFIG_GLOBAL=/dev/null
		git init -q
		git add -A
		git -c user.name=Test -c user.email=test@example.com commit -q -m Release
		git tag "$2"`, dir, release))
	return dir
}

// tool returns the path of a program that scripts/tool provides.
func tool(t testing.TB, name string) (path string) {
	t.Helper()
	rig.Need(t, func() (err error) {
		path, err = stdoutOf(exec.Command("../scripts/tool", name))
		return err
	})
	return strings.TrimSpace(path)
}

func scriptIn(dir, script string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir = dir
	return cmd
}

// succeed returns the stdout of cmd, which must succeed. Unlike finish it sets
// no time limit, since a build with a cold cache takes minutes.
func succeed(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := stdoutOf(cmd)
	noError(t, err)
	return out
}

func stdoutOf(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), nil
}

func textOf(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	noError(t, err)
	return string(data)
}
