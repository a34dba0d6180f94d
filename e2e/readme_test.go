package e2e

import (
	"encoding/json"
	"errors"
	"os/exec"
	"regexp"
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
	install, start := readme.blocks("sh")[1], readme.blocks("sh")[2] // TestReadmeOpening types the first.

	home := rig.Dir(t)
	env, err := shared.env()
	noError(t, err)
	env = append([]string{"SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0", "GOFLAGS=-buildvcs=false"}, env...)
	env = append(env, "HOME="+home)
	terminal := func(dir, script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, env
		return cmd
	}
	path, err := terminal("..", install+`printf %s "$PATH"`).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", install, err, path)
	}
	env = append(env, "PATH="+string(path))

	g := newGateway(t)
	env = append(env, "SANDGATE_STATE_DIR="+g.state(""))
	g.adjust = func(cmd *exec.Cmd) {
		shell := terminal(home, strings.Replace(start, "sandgate serve", "exec sandgate serve", 1))
		cmd.Path, cmd.Args, cmd.Dir, cmd.Env = shell.Path, shell.Args, shell.Dir, shell.Env
	}
	g.spawn(t)

	for _, step := range strings.Split("\n"+readme.blocks("console")[0], "\n$ ")[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		got := finish(t, terminal(home, command+" 2>&1"))
		equal(t, command+": failed", got.code != 0, strings.HasPrefix(shown, "sandgate: denied"))
		for line := range strings.Lines(shown) {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
			if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(got.stdout) {
				t.Errorf("%s printed\n%swithout the line\n%s", command, got.stdout, line)
			}
		}
	}
	equal(t, "the remote's branches", finish(t, terminal(home, "git -C sandgate-demo/.git/remote.git branch")).stdout, "  topic\n")

	var client struct {
		MCPServers struct {
			Sandgate struct {
				Command string
				Args    []string
			}
		}
	}
	noError(t, json.Unmarshal([]byte(readme.blocks("json")[0]), &client))
	entry := client.MCPServers.Sandgate
	relay := terminal(home, entry.Command+" "+strings.Join(entry.Args, " "))
	relay.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n")
	contains(t, "the tools of the MCP entry", finish(t, relay).stdout, "sandbox_bash", "sandbox_file_editor")
}
