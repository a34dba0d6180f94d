package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/sandgate/sandgate/internal/rig"
)

// A dockerSocket is the path of one client's Docker door.
type dockerSocket string

func serveDockerDoor(t testing.TB, c setup) dockerSocket {
	t.Helper()
	c.agent = append(c.agent, "docker_socket: ./agent.sock")
	return dockerSocket(serve(t, c).dir + "/agent.sock")
}

func startDockerDoor(t testing.TB, sandboxes ...*sandbox) dockerSocket {
	t.Helper()
	return serveDockerDoor(t, setup{sandboxes: sandboxes})
}

func (d dockerSocket) command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	rig.Need(t, rig.Program("docker", "docker.io"))
	cmd := exec.CommandContext(t.Context(), "docker", args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + shared.dir, "DOCKER_HOST=unix://" + string(d)}
	return cmd
}

func (d dockerSocket) cli(t testing.TB, args ...string) outcome {
	t.Helper()
	return finish(t, d.command(t, args...))
}

// fails checks that docker fails, and what it says.
func (d dockerSocket) fails(t testing.TB, line string, says ...string) {
	t.Helper()
	got := d.cli(t, strings.Fields(line)...)
	equal(t, "the failure of "+line, got.code != 0, true)
	contains(t, "the stderr of "+line, got.stderr, says...)
}

// begin starts cmd, and waits for its first line, which must be "ready".
func (dockerSocket) begin(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	noError(t, err)
	noError(t, cmd.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	equal(t, "the first line", line, "ready\n")
}

func (d dockerSocket) client(t testing.TB, options ...client.Opt) *client.Client {
	t.Helper()
	c, err := client.NewClientWithOpts(append(options, client.WithHost("unix://"+string(d)), client.WithAPIVersionNegotiation())...)
	noError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func attachExec(t testing.TB, c *client.Client, name string, argv ...string) (string, types.HijackedResponse) {
	t.Helper()
	made, err := c.ContainerExecCreate(t.Context(), name, container.ExecOptions{Cmd: argv, AttachStdin: true, AttachStdout: true, AttachStderr: true})
	noError(t, err)
	attached, err := c.ContainerExecAttach(t.Context(), made.ID, container.ExecAttachOptions{})
	noError(t, err)
	t.Cleanup(attached.Close)
	return made.ID, attached
}

func TestDockerDoorRunsCommands(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"busybox": onBusybox, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := k(t)
			d := startDockerDoor(t, s)
			const script = `printf 'a\0\377\r\n'; printf err >&2; exit 7`
			equal(t, "exec", d.cli(t, "exec", "box", "sh", "-c", script), outcome{"a\x00\xff\r\n", "err", 7})
			equal(t, "-t", d.cli(t, "exec", "-t", "box", "sh", "-c", "echo err >&2"), outcome{stdout: "err\n"})
			equal(t, "-w and -e", d.cli(t, "exec", "-w", "/", "-e", "A=b=c", "-e", "UNSET", "box", "sh", "-c", `echo "$PWD $A ${UNSET-no} $SANDGATE_SANDBOX"`),
				outcome{stdout: "/ b=c no box\n"})
			equal(t, "no stdin", d.cli(t, "exec", "box", "cat"), outcome{})
			equal(t, "a signal's code", d.cli(t, "exec", "box", "sh", "-c", "kill -9 $$").code, 137)
			equal(t, "a missing program's code", d.cli(t, "exec", "box", "no-such-program").code, 127)
			doorsDeny(t, "a push", d.cli(t, "exec", "box", "git", "push"), "forbid_git_push")

			head := d.command(t, "exec", "-i", "box", "head", "-n", "1")
			head.Stdin = strings.NewReader(strings.Repeat("line\n", 4<<20))
			equal(t, "input that is left unread", finish(t, head), outcome{stdout: "line\n"})

			for _, stdin := range []string{"", strings.Repeat("unread", 4<<20)} {
				cmd := d.command(t, "exec", fmt.Sprint("--interactive=", stdin != ""), "box", "sh", "-c", family(t))
				cmd.Stdin = strings.NewReader(stdin)
				d.begin(t, cmd)
				noError(t, cmd.Process.Kill())
				_ = cmd.Wait()
				s.await(t, noSurvivors)
			}
		})
	}
}

func TestDockerDoorNamesAndUsers(t *testing.T) {
	t.Parallel()
	s, hidden := inContainer(t, rig.Busybox, "--user", "1000:1000", "--name", "door-real"), onLocal(t)
	hidden.name = "hidden"
	s.settings = []string{fmt.Sprintf("docker: {container: door-real, host: %q}", engine(t).Host)}
	agent := serveDockerDoor(t, setup{sandboxes: []*sandbox{s, hidden}, clients: []string{"{name: guest, sandboxes: [box], docker_socket: guest.sock}"}})
	d := dockerSocket(s.gateway.dir + "/guest.sock")

	for _, ref := range []string{"door-real", "/door-real", "box", s.container, s.container[:12], strings.TrimSpace(d.cli(t, "ps", "-q").stdout)} {
		equal(t, ref, d.cli(t, "exec", ref, "sh", "-c", "echo $SANDGATE_SANDBOX"), outcome{stdout: "box\n"})
	}
	equal(t, "the guest's list", d.cli(t, "ps", "--format", "{{.Names}} {{.State}}").stdout, "box running\n")
	for filter, want := range map[string]string{
		"status=running": "box\nhidden\n", "status=exited": "", "name=^/hid": "hidden\n", "name=door-real": "box\n",
		"id=" + s.container[:12]: "box\n", "label=sandgate.backend=local": "hidden\n",
	} {
		equal(t, filter, agent.cli(t, "ps", "--filter", filter, "--format", "{{.Names}}"), outcome{stdout: want})
	}
	equal(t, "inspect", d.cli(t, "inspect", "-f", "{{.State.Running}} {{.Config.WorkingDir}} {{.Config.User}}", "box").stdout, "true /workspace 1000:1000\n")
	contains(t, "version", d.cli(t, "version").stdout, "Sandgate")
	for _, ref := range []string{"hidden", "absent", engine(t).Run(t, rig.Busybox)} {
		d.fails(t, "exec "+ref+" true", "No such container: "+ref)
	}

	for _, user := range []string{"1000", "1000:1000"} {
		equal(t, "--user "+user, d.cli(t, "exec", "--user", user, "box", "id", "-u"), outcome{stdout: "1000\n"})
	}
	for _, user := range []string{"root", "0", "1000:0", ":0", "1001"} {
		d.fails(t, "exec --user "+user+" box touch ran", "--user", "docker.user")
	}
	d.fails(t, "exec --privileged box touch ran", "--privileged")
	d.fails(t, "exec -d box touch ran", "--detach")
	for _, line := range []string{"stop box", "images", "commit box", "logs box"} {
		d.fails(t, line, "Sandgate gateway")
	}
	equal(t, "the workspace", s.sh(t, "ls -A"), "")

	engine(t).CLI(t, "stop", s.container)
	for _, user := range []string{"", "1000"} {
		got := d.cli(t, "exec", "--user="+user, "door-real", "true")
		equal(t, "a stopped container's code", got.code, 125)
		contains(t, "its stderr", got.stderr, "sandgate: ")
	}
}

func TestDockerDoorServesGoClients(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	d := serveDockerDoor(t, setup{sandboxes: []*sandbox{s}, clients: []string{"{name: guest, sandboxes: [box], docker_socket: guest.sock}"}})
	guest, ctx := dockerSocket(s.gateway.dir+"/guest.sock").client(t), t.Context()
	for _, version := range []string{"", "1.41", "1.44"} {
		c := d.client(t, client.WithVersion(version))
		id, attached := attachExec(t, c, "box", "sh", "-c", "cat; echo err >&2; exit 3")
		status, err := c.ContainerExecInspect(ctx, id)
		noError(t, err)
		equal(t, "running", status.Running, true)
		_, err = io.WriteString(attached.Conn, "in\xff")
		noError(t, err)
		noError(t, attached.CloseWrite())
		var stdout, stderr strings.Builder
		_, err = stdcopy.StdCopy(&stdout, &stderr, attached.Reader)
		noError(t, err)
		status, err = c.ContainerExecInspect(ctx, id)
		noError(t, err)
		equal(t, "the result", outcome{stdout.String(), stderr.String(), status.ExitCode}, outcome{"in\xff", "err\n", 3})

		equal(t, "a second start's conflict", cerrdefs.IsConflict(c.ContainerExecStart(ctx, id, container.ExecStartOptions{})), true)
		_, err = guest.ContainerExecInspect(ctx, id)
		equal(t, "an exec's absence for another client", cerrdefs.IsNotFound(err), true)
	}

	c := d.client(t)
	made, err := c.ContainerExecCreate(ctx, "box", container.ExecOptions{Cmd: []string{"touch", "plain"}})
	noError(t, err)
	equal(t, "an exec's absence for another client", cerrdefs.IsNotFound(guest.ContainerExecStart(ctx, made.ID, container.ExecStartOptions{})), true)
	noError(t, c.ContainerExecStart(ctx, made.ID, container.ExecStartOptions{}))
	s.await(t, "test -e plain")

	_, err = c.ContainerExecCreate(ctx, "box", container.ExecOptions{})
	equal(t, "the refusal of no command", cerrdefs.IsInvalidArgument(err), true)
	equal(t, "the refusal of a removal", cerrdefs.IsPermissionDenied(c.ContainerRemove(ctx, "box", container.RemoveOptions{})), true)

	id, attached := attachExec(t, c, "box", "sh")
	_, err = io.WriteString(attached.Conn, "touch partial\n")
	noError(t, err)
	attached.Close()
	eventually(t, "the exec whose script broke off has failed", func() bool {
		status, err := c.ContainerExecInspect(ctx, id)
		return err == nil && !status.Running && status.ExitCode != 0
	})
	equal(t, "the workspace", s.sh(t, "ls"), "plain\n")
}

func TestDockerDoorTimesOutOnlyByMaxTimeout(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	s.settings = append(s.settings, "max_timeout: 1s")
	got := startDockerDoor(t, s).cli(t, "exec", "box", "sleep", "600")
	equal(t, "the exit code", got.code, 124)
	contains(t, "stderr", got.stderr, "max_timeout")
}

func TestDockerDoorWithNoConfiguration(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	g.args = []string{"--workspace", rig.Dir(t)}
	g.env = []string{"SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0"}
	g.launch(t)
	d := dockerSocket(g.state("agent.sock"))
	eventually(t, "serve prints its socket", func() bool { return strings.Contains(g.printed(), "DOCKER_HOST=unix://"+string(d)) })
	contains(t, "the examples", g.printed(), `DockerSandbox("local")`, `container: "local"`, "$SANDGATE_SANDBOX")

	g.stop(t, syscall.SIGKILL)
	g.launch(t)
	cmd := d.command(t, "exec", "local", "sh", "-c", "echo ready; sleep 600")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	d.begin(t, cmd)
	g.stop(t, syscall.SIGTERM)
	_ = cmd.Wait()
	equal(t, "the code of a command that the stop ended", cmd.ProcessState.ExitCode(), 125)
	contains(t, "its stderr", stderr.String(), "the gateway is stopping")
	_, err := os.Lstat(string(d))
	equal(t, "the socket's removal", os.IsNotExist(err), true)
}

// BenchmarkDockerDoor compares docker exec through the door with the same call to the engine.
func BenchmarkDockerDoor(b *testing.B) {
	s := onDocker(b)
	call := func(d dockerSocket) func() {
		return func() {
			equal(b, "the result", d.cli(b, "exec", s.container, "sh", "-c", "/bin/echo hi"), outcome{stdout: "hi\n"})
		}
	}
	sideBySide(b, call(startDockerDoor(b, s)), call(dockerSocket(strings.TrimPrefix(engine(b).Host, "unix://"))))
}
