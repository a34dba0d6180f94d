package e2e

import (
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// TestReadme types the README's commands, in a home of its own.
func TestReadme(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("git", "git"), func() error {
		if runtime.GOOS != "linux" {
			return errors.New("the local sandbox needs Linux")
		}
		return nil
	})
	readme := readPage(t, "../README.md")
	install, start := readme.blocks("sh")[0], readme.blocks("sh")[2] // TestGuideRun types the one between.

	r := newReader(t)
	goFlags, err := exec.Command("go", "env", "GOFLAGS").Output()
	noError(t, err)
	r.env = append(r.env, "GOFLAGS=-buildvcs=false "+strings.TrimSpace(string(goFlags)))
	installation := r.command(t, install+`printf %s "$PATH"`)
	installation.Dir = ".."
	path, err := installation.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", install, err, path)
	}
	r.exports = "PATH=" + pythonQuote(string(path)) + "\n"
	equal(t, "the program", finish(t, r.command(t, "command -v sandgate")).stdout, r.home+"/go/bin/sandgate\n")

	r.serve(t, start, defaultStateDir)
	r.follow(t, readme.blocks("console")[0])
	equal(t, "the remote's branches", finish(t, r.command(t, "git -C sandgate-demo/.git/remote.git branch")).stdout, "  topic\n")
}
