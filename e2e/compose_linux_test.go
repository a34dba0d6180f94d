package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// It has no subtests, since only this goroutine is on the engine's host.
func TestCompose(t *testing.T) {
	rig.Need(t, rig.Engine, strandsNode, strandsInstalled)
	program, source := tool(t, "docker-compose"), clone(t)
	succeed(t, scriptIn(source, "go mod download && chown -R 4321:4321 ."))
	d := rig.NewBuildHost(t)
	d.JoinNetwork(t)
	compose := func(args ...string) string {
		t.Helper()
		cmd := scriptIn(source, `exec "$@"`, append([]string{program}, args...)...)
		cmd.Env = append(d.Command().Env, "DOCKER_BUILDKIT=0", "GITHUB_TOKEN=", "DOCKER_SOCKET="+strings.TrimPrefix(d.Host, "unix://"),
			"GO_IMAGE="+string(rig.Golang), "BASE_IMAGE="+string(rig.Server), "SANDBOX_IMAGE="+string(rig.Server))
		return succeed(t, cmd)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose("logs"))
		}
	})
	compose("up", "--build", "--wait")

	state := filepath.Join(source, ".sandgate")
	equal(t, "the owner of the agent's key", succeed(t, scriptIn(state, "stat -c %u keys/agent")), "4321\n")
	mcp := newWay(t, "")
	mcp.MCP = &wayMCP{"http://127.0.0.1:7420/mcp/build",
		map[string]string{"Authorization": "Bearer " + strings.TrimSpace(textOf(t, state, "tokens/agent"))}}
	clients := map[string]sdk{
		"workspace": wayByDocker(t, "unix://"+state+"/agent.sock", "workspace", "/workspace").sdk(t),
		"build":     wayBySSH(t, "build", 7422, state+"/keys/agent", "/workspace").sdk(t),
	}
	for name, client := range clients {
		equal(t, "a command in "+name, client.execute(t, `echo "$SANDGATE_SANDBOX $(id -un)" | tee note`), outcome{stdout: name + " agent\n"})
		contains(t, "a push from "+name, client.execute(t, "git push origin main").stderr, "denied by forbid_git_push")
	}
	seen := mcp.sdk(t).do(t, sdkCall{Method: "agent", Steps: []sdkStep{{"sandbox_bash", input{"command": "cat note"}}}}).Value.Seen
	contains(t, "what the model saw", strings.Join(seen, ""), "build agent")
	contains(t, "unlock", compose("exec", "-T", "gateway", "sandgate", "unlock", "--config", "/etc/sandgate/sandgate.yaml", "build"), "unlocked")

	// New containers keep the keys and the workspaces.
	hostKey := compose("exec", "-T", "build", "cat", "/keys/build/host_key")
	compose("down")
	compose("up", "--wait")
	equal(t, "the build host's key is the same", compose("exec", "-T", "build", "cat", "/keys/build/host_key") == hostKey, true)
	for name, client := range clients {
		equal(t, "the note in "+name, client.execute(t, "cat note"), outcome{stdout: name + " agent\n"})
	}

	// The image by itself, as its own user.
	config := writeFile(t, filepath.Join(rig.Dir(t), "sandgate.yaml"), "sandboxes: [{name: box, working_dir: /workspace, local: {unconfined: true}}]")
	noError(t, os.Chmod(config, 0o644))
	id := d.CLI(t, "run", "-d", "--network", "none", "-v", config+":/etc/sandgate/sandgate.yaml:ro",
		"-e", "SANDGATE_LISTEN_HTTP=0.0.0.0:7420", "-e", "SANDGATE_LISTEN_ALLOW_PLAIN_HTTP=true", "sandgate-gateway")
	eventually(t, "the image serves", func() bool { return d.Command("exec", id, "sandgate", "status").Run() == nil })
	equal(t, "the image's user", d.CLI(t, "exec", id, "sandgate", "exec", "box", "--", "id", "-un"), "sandgate")
}
