package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// An sshUser runs OpenSSH against a gateway's door, with none of the real user's files.
type sshUser struct {
	gateway                  *gateway
	sandbox, key, knownHosts string
}

// serveSSHDoor serves s to the client agent, whose key is generated.
func serveSSHDoor(t *testing.T, s *sandbox, c setup) sshUser {
	t.Helper()
	rig.Need(t, rig.OpenSSH)
	c.sandboxes, c.listen = append(c.sandboxes, s), []string{"ssh: 127.0.0.1:0"}
	g := serve(t, c)
	return sshUser{g, s.name, g.state("keys/agent"), g.dir + "/known_hosts"}
}

func (u sshUser) port(t *testing.T) string {
	t.Helper()
	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(u.gateway.read("state/address.json")), &address))
	_, port, err := net.SplitHostPort(address.SSH)
	noError(t, err)
	return port
}

func (u sshUser) command(t *testing.T, remote string, flags ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "ssh", slices.Concat(flags, []string{
		"-F", os.DevNull, "-i", u.key, "-p", u.port(t), "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none",
		"-o", "LogLevel=ERROR", "-o", "StrictHostKeyChecking=accept-new", "-o", "UserKnownHostsFile=" + u.knownHosts,
		"-o", "HostKeyAlias=gateway", "--", u.sandbox + "@127.0.0.1", remote,
	})...)
}

func (u sshUser) run(t *testing.T, remote string, flags ...string) outcome {
	t.Helper()
	return finish(t, u.command(t, remote, flags...))
}

func (u sshUser) feed(t *testing.T, remote, stdin string) outcome {
	t.Helper()
	cmd := u.command(t, remote)
	cmd.Stdin = strings.NewReader(stdin)
	return finish(t, cmd)
}

// begin returns once remote has printed a line. Its stdin stays open.
func (u sshUser) begin(t *testing.T, remote string) (cmd *exec.Cmd, stdout io.Closer, stderr *strings.Builder) {
	t.Helper()
	cmd, stderr = u.command(t, remote), new(strings.Builder)
	cmd.Stderr = stderr
	_, err := cmd.StdinPipe()
	noError(t, err)
	pipe, err := cmd.StdoutPipe()
	noError(t, err)
	noError(t, cmd.Start())
	_, err = bufio.NewReader(pipe).ReadString('\n')
	noError(t, err)
	return cmd, pipe, stderr
}

func sshEnded(t *testing.T, got outcome, code int, causes ...string) {
	t.Helper()
	equal(t, "the exit code", got.code, code)
	equal(t, "stdout", got.stdout, "")
	contains(t, "stderr", got.stderr, causes...)
}

func TestSSHDoorRunsCommands(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"docker": onDocker, "kubernetes": onPod, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := k(t)
			u := serveSSHDoor(t, s, setup{})
			equal(t, "the outcome", u.run(t, "pwd; printf %s $SANDGATE_SANDBOX >&2; exit 7"), outcome{s.dir + "\n", "box", 7})
			equal(t, "a variable", u.run(t, `echo "$COLOUR"`, "-o", `SetEnv=COLOUR="sea green"`), outcome{stdout: "sea green\n"})
			equal(t, "a killed command", u.run(t, "kill -TERM $$"), outcome{code: 143})

			noise := make([]byte, 5<<20)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			equal(t, "the echo", u.feed(t, "cat; echo end >&2", string(noise)), outcome{string(noise), "end\n", 0})

			sshEnded(t, u.run(t, "touch ran; git push"), 126, "sandgate: denied by forbid_git_push")
			sshEnded(t, u.feed(t, "bash", "touch ran\ngit push\n"), 126, "sandgate: denied by forbid_git_push")
			equal(t, "a script on stdin", u.feed(t, "bash", "ls\necho done\n"), outcome{stdout: "done\n"})

			cmd, _, _ := u.begin(t, "echo stdin is still open")
			noError(t, cmd.Wait())

			cmd, stdout, stderr := u.begin(t, "yes")
			noError(t, stdout.Close())
			_ = cmd.Wait()
			equal(t, "the end of a broken pipe", outcome{stderr: stderr.String(), code: cmd.ProcessState.ExitCode()}, outcome{code: 141})

			cmd, _, _ = u.begin(t, family(t))
			noError(t, cmd.Process.Kill())
			_ = cmd.Wait()
			s.await(t, noSurvivors)
		})
	}
}

// Debian's and macOS's ssh_config send the locale with every command.
func TestSSHDoorReadsWithALocale(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	u := serveSSHDoor(t, s, setup{settings: []string{"policy: {locked: [read-only]}"}})
	file := writeFile(t, s.path("notes"), "hi")
	for _, read := range []string{pythonOldRead(file), pythonRead(file)} {
		equal(t, read, u.run(t, "cd "+s.dir+" && "+read, "-o", "SetEnv=LANG=C.UTF-8"), outcome{stdout: "aGk=\n"})
	}
}

func TestSSHDoorRefusesAllButCommands(t *testing.T) {
	t.Parallel()
	u := serveSSHDoor(t, onLocal(t), setup{})
	sshEnded(t, u.run(t, "netconf", "-s"), 255, "sandgate: the only subsystem is sftp")
	sshEnded(t, u.run(t, "", "-W", "127.0.0.1:"+u.port(t), "-o", "LogLevel=INFO"), 255, "sandgate: nothing listens on port")
	sshEnded(t, u.run(t, "", "-N", "-R", "0:127.0.0.1:"+u.port(t), "-o", "ExitOnForwardFailure=yes"), 255, "forwarding failed")

	asked := u.run(t, "true", "-o", "BatchMode=no", "-o", "PubkeyAuthentication=no", "-o", "LogLevel=INFO")
	sshEnded(t, asked, 255, "Permission denied")
	equal(t, "the explanations", strings.Count(asked.stderr, "sandgate: there are no passwords here"), 1)
}

func TestSSHDoorKnowsClientsByKey(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.OpenSSH)
	key, annex := rig.NewKey(t), onLocal(t)
	annex.name = "annex"
	public, err := os.ReadFile(key + ".pub")
	noError(t, err)
	u := serveSSHDoor(t, onLocal(t), setup{
		sandboxes: []*sandbox{annex},
		clients:   []string{fmt.Sprintf("{name: guest, sandboxes: [annex], ssh_keys: [%q]}", public)},
	})
	u.key = key
	hidden := u.run(t, "echo in")
	sshEnded(t, hidden, 125, `client guest has no sandbox named "box"`)
	u.sandbox = "nowhere"
	equal(t, "the answer for no sandbox", strings.Replace(u.run(t, "echo in").stderr, "nowhere", "box", 1), hidden.stderr)
	u.sandbox = "annex"
	equal(t, "its own sandbox", u.run(t, "echo $SANDGATE_SANDBOX"), outcome{stdout: "annex\n"})

	u.key = rig.NewKey(t)
	sshEnded(t, u.run(t, "echo in"), 255, "Permission denied")
	eventually(t, "the log names the key", func() bool { return strings.Contains(u.gateway.log(), "no client has the key SHA256:") })
}

func TestSSHDoorAcrossARestart(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	u := serveSSHDoor(t, s, setup{})
	cmd, _, stderr := u.begin(t, "echo started; sleep 600")
	u.gateway.stop(t, syscall.SIGTERM)
	_ = cmd.Wait()
	sshEnded(t, outcome{stderr: stderr.String(), code: cmd.ProcessState.ExitCode()}, 125, "sandgate: the gateway is stopping")

	u.gateway.launch(t)
	equal(t, "a call with the same keys", u.run(t, "echo again", "-o", "StrictHostKeyChecking=yes"), outcome{stdout: "again\n"})
}

func TestSSHDoorNeedsNoConfiguration(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.OpenSSH)
	// The two run at once, so at least one finds the usual port taken.
	for range 2 {
		g, workspace := newGateway(t), rig.Dir(t)
		g.args = []string{"--workspace", workspace}
		g.env = []string{"SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0"}
		g.launch(t)
		u := sshUser{g, "local", g.state("keys/agent"), g.dir + "/known_hosts"}
		eventually(t, "serve prints its examples", func() bool { return strings.Contains(g.printed(), "new SshSandbox") })
		contains(t, "the examples", g.printed(),
			fmt.Sprintf(`SshSandbox("local@127.0.0.1", port=%s, working_dir=%q`, u.port(t), workspace), fmt.Sprintf("identityFile: %q", u.key))
		equal(t, "the directory", u.run(t, "pwd"), outcome{stdout: workspace + "\n"})
	}
}
