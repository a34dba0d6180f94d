package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// A way is how a Strands client reaches a sandbox, through a door or directly.
// One field is set, to the options of the SDK's class.
type way struct {
	Docker *wayDocker `json:"docker,omitempty"`
	SSH    *waySSH    `json:"ssh,omitempty"`
	MCP    *wayMCP    `json:"mcp,omitempty"`

	bin string   // holds the ssh that the client is to find
	env []string // the client's whole environment
}

type wayDocker struct {
	Container  string `json:"container"`
	WorkingDir string `json:"workingDir"`
}

type waySSH struct {
	Host         string `json:"host"`
	Port         int    `json:"port"`
	IdentityFile string `json:"identityFile"`
	WorkingDir   string `json:"workingDir"`
}

type wayMCP struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

// ways holds every way to one sandbox.
type ways struct {
	dockerDoor, sshDoor, mcp way
	direct                   way // with no gateway; unset for a local sandbox and a Pod
	twin                     way // the door that speaks direct's protocol
}

// serveWays serves s alone, with every door open.
func serveWays(t testing.TB, s *sandbox, settings ...string) ways {
	t.Helper()
	s.settings = append(s.settings, settings...)
	return serveWaysWith(t, s, setup{})
}

// serveWaysWith is serveWays with the settings, the clients and the environment of more.
func serveWaysWith(t testing.TB, s *sandbox, more setup) ways {
	t.Helper()
	rig.Need(t, rig.OpenSSH, rig.Program("docker", "docker.io"))
	key, socket := rig.NewKey(t), filepath.Join(rig.Dir(t), "agent.sock")
	public, err := os.ReadFile(key + ".pub")
	noError(t, err)
	g := serve(t, setup{
		settings:  more.settings,
		env:       more.env,
		clients:   more.clients,
		sandboxes: []*sandbox{s},
		listen:    []string{"ssh: 127.0.0.1:0"},
		agent:     []string{fmt.Sprintf("ssh_keys: [%q]", bytes.TrimSpace(public)), fmt.Sprintf("docker_socket: %q", socket)},
	})
	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(g.read("state/address.json")), &address))
	door, err := net.ResolveTCPAddr("tcp", address.SSH)
	noError(t, err)

	w := ways{
		dockerDoor: wayByDocker(t, "unix://"+socket, s.name, s.dir),
		sshDoor:    wayBySSH(t, s.name, door.Port, key, s.dir),
		mcp:        newWay(t, ""),
	}
	w.mcp.MCP = &wayMCP{g.url + "/mcp", map[string]string{"Authorization": "Bearer " + g.token(t, "agent")}}
	switch {
	case s.container != "":
		w.direct, w.twin = wayByDocker(t, engine(t).Host, s.container, s.dir), w.dockerDoor
	case s.sshd != nil:
		w.direct, w.twin = wayBySSH(t, s.sshd.User.Name, s.sshd.Port, s.sshd.IdentityFile, s.dir), w.sshDoor
	}
	return w
}

func wayByDocker(t testing.TB, host, container, dir string) way {
	w := newWay(t, host)
	w.Docker = &wayDocker{container, dir}
	return w
}

func wayBySSH(t testing.TB, user string, port int, key, dir string) way {
	w := newWay(t, "")
	w.SSH = &waySSH{user + "@127.0.0.1", port, key, dir}
	return w
}

// newWay leads to none of the user's own engines, keys or known hosts. ssh
// ignores HOME and the SDK refuses UserKnownHostsFile, so a script stands in
// front of ssh.
func newWay(t testing.TB, dockerHost string) way {
	t.Helper()
	dir := rig.Dir(t)
	ssh, err := exec.LookPath("ssh")
	noError(t, err)
	config := writeFile(t, dir+"/ssh_config", "UserKnownHostsFile "+dir+"/known_hosts\nIdentitiesOnly yes\nIdentityAgent none\nLogLevel ERROR\n")
	shim := writeFile(t, dir+"/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", pythonQuote(ssh), pythonQuote(config)))
	noError(t, os.Chmod(shim, 0o700))
	if dockerHost == "" {
		dockerHost = "unix://" + dir + "/no-engine.sock"
	}
	return way{bin: dir, env: []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "DOCKER_HOST=" + dockerHost}}
}

// atBothDoors runs test, in parallel, at each door to a new sandbox of one kind.
func atBothDoors(t *testing.T, k kind, test func(*testing.T, *sandbox, way), settings ...string) {
	for name, door := range map[string]func(ways) way{
		"docker door": func(w ways) way { return w.dockerDoor },
		"ssh door":    func(w ways) way { return w.sshDoor },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := k(t)
			test(t, s, door(serveWays(t, s, settings...)))
		})
	}
}

// toContainerAndHost runs test, in parallel, for each kind that Strands can also
// reach by itself.
func toContainerAndHost(t *testing.T, test func(*testing.T, kind)) {
	t.Parallel()
	for name, k := range map[string]kind{"container": onDocker, "host": onSSH} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

// throughDoorsToRemotes is toContainerAndHost, and adds a Pod, which Strands reaches only through a door.
func throughDoorsToRemotes(t *testing.T, test func(*testing.T, kind)) {
	toContainerAndHost(t, test)
	t.Run("pod", func(t *testing.T) {
		t.Parallel()
		test(t, onPod)
	})
}

// python returns the command line that the Python SDK starts for a script. Each
// of env is a name, "=" and a value.
func (w way) python(t testing.TB, script string, env ...string) *exec.Cmd {
	if w.Docker != nil {
		var flags []string
		for _, entry := range env {
			flags = append(flags, "-e", entry)
		}
		return w.docker(t, flags, "sh", "-c", script)
	}
	var exports string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		exports += " " + name + "=" + pythonQuote(value)
	}
	if exports != "" {
		script = "export" + exports + " && " + script
	}
	return w.ssh(t, "cd "+pythonQuote(w.SSH.WorkingDir)+" && "+script)
}

// feed runs a command line as a person would, with text on its stdin.
func (w way) feed(t testing.TB, stdin string, argv ...string) outcome {
	t.Helper()
	cmd := w.interactive(t, argv...)
	cmd.Stdin = strings.NewReader(stdin)
	return finish(t, cmd)
}

func (w way) interactive(t testing.TB, argv ...string) *exec.Cmd {
	if w.Docker != nil {
		return w.docker(t, []string{"-i"}, argv...)
	}
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = pythonQuote(word)
	}
	return w.ssh(t, strings.Join(words, " "))
}

func (w way) docker(t testing.TB, flags []string, argv ...string) *exec.Cmd {
	return w.command(t, "docker", slices.Concat([]string{"exec", "-w", w.Docker.WorkingDir}, flags, []string{"--", w.Docker.Container}, argv)...)
}

func (w way) ssh(t testing.TB, remote string) *exec.Cmd {
	return w.command(t, w.bin+"/ssh", "-o", "StrictHostKeyChecking=accept-new", "-o", "BatchMode=yes",
		"-p", strconv.Itoa(w.SSH.Port), "-i", w.SSH.IdentityFile, "--", w.SSH.Host, remote)
}

func (w way) command(t testing.TB, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = w.env
	return cmd
}
