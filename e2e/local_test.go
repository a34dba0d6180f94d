//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/sandgate/sandgate/internal/rig"
)

// A machine is the surroundings of a local sandbox. Its gateway's user owns all
// of dir, so that only the isolation keeps a command out.
type machine struct {
	*sandbox
	dir, home string
	uid       int
	// fallback forbids namespaces, in a user namespace made for this gateway.
	fallback bool
}

const unprivileged = 54321

// onMachines runs test as root and as another user, with namespaces and without.
func onMachines(t *testing.T, test func(*testing.T, *machine)) {
	t.Parallel()
	rig.Need(t, rig.Root, rig.Program("setpriv", "util-linux"), rig.Program("python3", "python3"))
	for name, m := range map[string]machine{
		"root": {}, "user": {uid: unprivileged},
		"root with Landlock": {fallback: true}, "user with Landlock": {uid: unprivileged, fallback: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m.dir = rig.Dir(t)
			m.home = m.dir + "/home"
			m.sandbox = &sandbox{name: "box", dir: m.home + "/project"}
			m.write(t, "home/project/README", "hello\n")
			test(t, &m)
		})
	}
}

func (m *machine) write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(m.dir, name)
	noError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	noError(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

// serve starts the gateway. In settings, GATEWAY stands for the directory that
// holds its own files, and the file notes.
func (m *machine) serve(t *testing.T, settings ...string) {
	t.Helper()
	// This user has neither the shared binary nor a build cache.
	start(t, onLocal(t)).sh(t, "true")
	noError(t, os.CopyFS(m.home+"/.cache/sandgate/runners", os.DirFS(shared.dir+"/.cache/sandgate/runners")))
	binary := m.dir + "/sandgate"
	noError(t, exec.Command("cp", sandgate(t).Path, binary).Run())

	m.settings = settings
	g := newGateway(t)
	m.gateway = g
	g.config = writeFile(t, g.dir+"/sandgate.yaml", strings.ReplaceAll(setup{sandboxes: []*sandbox{m.sandbox}}.yaml(), "GATEWAY", g.dir))
	writeFile(t, g.dir+"/notes", "public\n")
	g.args = []string{"--config", g.config}
	g.env = []string{"HOME=" + m.home, fmt.Sprintf("PATH=%[1]s/.cargo/bin:%[1]s/.nvm/v1/bin:%[1]s/project/bin:%[1]s:/usr/bin:/bin", m.home)}
	for _, dir := range []string{m.dir, g.dir} {
		noError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, m.uid, m.uid) }))
	}
	g.adjust = func(cmd *exec.Cmd) {
		script := fmt.Sprintf(`exec setpriv --reuid %[1]d --regid %[1]d --clear-groups "$@"`, m.uid)
		if m.fallback {
			script = "echo 0 >/proc/sys/user/max_user_namespaces && " + script
			ids := []syscall.SysProcIDMap{{Size: 1 << 16}}
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true}
		}
		cmd.Path, cmd.Dir, cmd.Args = "/bin/sh", m.dir, append([]string{"sh", "-c", script, "sh", binary}, cmd.Args[1:]...)
	}
	g.launch(t)
}

// cannotFrom is cannot for a limit that may rest on a version of Landlock. On an
// older kernel, serve must own up to the gap.
func (m *machine) cannotFrom(t *testing.T, byLandlock bool, version int, gap, script string) {
	t.Helper()
	if abi, _ := ll.LandlockGetABIVersion(); !byLandlock || abi >= version {
		m.cannot(t, script)
		return
	}
	m.sh(t, "true")
	contains(t, "the log", m.gateway.log(), gap)
}

// dial returns a script that connects to a server that lasts as long as the test.
func dial(t *testing.T, network, address string) string {
	t.Helper()
	l, err := net.Listen(network, address)
	noError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	if tcp, ok := l.Addr().(*net.TCPAddr); ok {
		return fmt.Sprintf(`python3 -c 'import socket; socket.create_connection(("127.0.0.1", %d))'`, tcp.Port)
	}
	return fmt.Sprintf(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("%s")'`, strings.Replace(address, "@", `\0`, 1))
}

// lowPort returns a free address below the ports that the kernel hands out.
func lowPort(t *testing.T, m *machine) string {
	t.Helper()
	first := 20000 + m.uid%2*100
	if m.fallback {
		first += 200
	}
	for port := first; port < first+100; port++ {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			noError(t, l.Close())
			return l.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

// ownServers connects to servers of the sandbox's own, each from another process.
const ownServers = `python3 -c '
import os, socket
for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, os.environ["TMPDIR"] + "/../s"):
    if family == socket.AF_UNIX:
        os.chdir(os.path.dirname(address))
        address = "s"
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    if os.fork() == 0:
        socket.socket(family).connect(server.getsockname())
        os._exit(0)
    assert os.wait()[1] == 0
'`

func TestLocalFiles(t *testing.T) {
	onMachines(t, func(t *testing.T, m *machine) {
		private := m.write(t, "home/diary", "s3cret")
		credentials := m.write(t, "home/.cargo/credentials.toml", "s3cret")
		tool := m.write(t, "home/.cargo/bin/tool", "#!/bin/sh\necho tool\n")
		m.write(t, "home/.nvm/v1/lib/main", "#!/bin/sh\necho library\n")
		m.write(t, "home/.nvm/v1/bin/other", "#!/bin/sh\nexec \"${0%/*}/../lib/main\"\n")
		data := m.write(t, "data/set", "data\n")
		outside := m.write(t, "elsewhere/file", "s3cret")
		m.serve(t, "local: {readable: [GATEWAY, "+m.dir+"/data]}", "writable: ["+m.dir+"/out]")
		g := m.gateway

		equal(t, "what is in sight", m.sh(t, "cat README "+data+" "+g.dir+"/notes; tool; other; id -u"),
			fmt.Sprintf("hello\ndata\npublic\ntool\nlibrary\n%d\n", m.uid))
		m.sh(t, "set -e; echo home >~/kept; echo temp >$TMPDIR/kept; echo x >"+m.dir+"/out/file; mkdir a; touch a/f; ln a/f g; git init -q; git commit -q --allow-empty -m x")
		limits := []string{
			"cat " + private, "cat " + credentials, "cat " + outside, "cat " + g.config, "cat " + g.state("tokens/operator"),
			"ls " + m.home + "/.cache/sandgate/runners", "head -c0 /etc/shadow",
			fmt.Sprintf("cat /proc/%d/environ", g.cmd.Process.Pid),
			"echo >>" + tool, "echo >>" + data, "echo >>" + g.dir + "/notes", ": >>/proc/sys/kernel/domainname",
			"grep -E '^Cap(Prm|Eff|Amb):.*[1-9a-f]' /proc/self/status",
		}
		m.cannot(t, limits...)
		m.cannotFrom(t, m.fallback, 6, "signal the user's processes", fmt.Sprint("kill -0 ", g.cmd.Process.Pid))
		lacks(t, "the editor's view", string(m.edit(t, "view", private, input{}).body), "s3cret")
		equal(t, "the user's home has the sandbox's file", fileExists(m.home+"/kept"), false)
		equal(t, "the writable directory has the file", fileExists(m.dir+"/out/file"), true)

		// An editor replaces a file, rather than writing to it.
		noError(t, os.Rename(writeFile(t, g.dir+"/edited", g.read("sandgate.yaml")), g.config))
		noError(t, os.Chown(g.config, m.uid, m.uid))
		m.cannot(t, "cat "+g.config)

		// A directory of PATH that commands can redirect must not widen the next runner's view.
		m.sh(t, "ln -s "+filepath.Dir(outside)+" bin")
		m.bash(t, "kill -KILL $PPID; sleep 5")
		equal(t, "what outlasts the runner", m.sh(t, "cat ~/kept $TMPDIR/kept"), "home\ntemp\n")
		m.cannot(t, "cat bin/file")

		c := onConsole(t, g.command(t, "shell", m.name)).awaitShell(t)
		contains(t, "a terminal's size", c.enter(t, "stty size </dev/tty"), "30 100")
		c.press(t, "exit 7\r")
		c.exits(t, 7)
		noError(t, c.tty.Chown(m.uid, -1))
		m.cannot(t, "echo >"+c.tty.Name())

		if m.fallback {
			contains(t, "the status", g.cli(t, "status", "--json"), `"landlock"`)
			contains(t, "the log", g.log(), "namespaces are forbidden", "commands can still")
		} else {
			contains(t, "the status", g.cli(t, "status", "--json"), `"namespaces"`)
			m.sh(t, "set -e; touch /tmp/x /dev/shm/x; python3 -c 'import os; os.openpty()'")
			m.cannot(t, "chmod 700 "+tool, "test -e "+private)
		}
	})
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestLocalNetwork(t *testing.T) {
	onMachines(t, func(t *testing.T, m *machine) {
		tcp := dial(t, "tcp", lowPort(t, m))
		sockets := []string{dial(t, "unix", m.home+"/agent.sock"), dial(t, "unix", "@"+m.dir)}
		m.serve(t, "local: {}")
		m.cannotFrom(t, m.fallback, 4, "use the host's network", tcp)
		m.cannotFrom(t, m.fallback, 9, "the host's Unix sockets", sockets[0])
		m.cannotFrom(t, m.fallback, 6, "abstract Unix sockets", sockets[1])
		m.sh(t, ownServers)
		m.gateway.stop(t, syscall.SIGTERM)

		relaunch := func(local string) {
			m.settings = []string{local}
			writeFile(t, m.gateway.config, setup{sandboxes: []*sandbox{m.sandbox}}.yaml())
			m.gateway.launch(t)
		}
		relaunch("local: {network: host}")
		m.sh(t, tcp+" && getent hosts localhost")
		if resolver, err := os.ReadFile("/etc/resolv.conf"); err == nil {
			equal(t, "the resolver's settings", m.sh(t, "cat /etc/resolv.conf"), string(resolver))
		}
		m.cannotFrom(t, m.fallback, 9, "the host's Unix sockets", sockets[0])
		m.cannotFrom(t, true, 6, "abstract Unix sockets", sockets[1])
		m.gateway.stop(t, syscall.SIGTERM)

		// The control: nothing but the isolation was in the way.
		relaunch("local: {unconfined: true}")
		m.sh(t, strings.Join(append(sockets, tcp, fmt.Sprint("kill -0 ", m.gateway.cmd.Process.Pid)), " && "))
		contains(t, "the log", m.gateway.log(), "all the rights of this user")
	})
}

// withoutLandlock runs its arguments under a seccomp filter that answers
// landlock_create_ruleset, call 444, with ENOSYS.
const withoutLandlock = `import ctypes, os, struct, sys
code = ctypes.create_string_buffer(struct.pack("HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, 444, 6, 0, 0, 0x50026, 6, 0, 0, 0x7fff0000))
assert ctypes.CDLL(None).prctl(22, ctypes.c_long(2), struct.pack("HP", 4, ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])`

func TestLocalRefusesWithNoIsolation(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root, rig.Program("python3", "python3"))
	cmd := sandgate(t, "serve", "--workspace", rig.Dir(t))
	cmd.Env = append(cmd.Env, "SANDGATE_STATE_DIR="+t.TempDir()+"/state", "SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `exec unshare -Ur sh -c "$@"`, "sh",
		`echo 0 >/proc/sys/user/max_user_namespaces && exec /usr/bin/python3 -c "$0" "$@"`, withoutLandlock}, cmd.Args...)
	out := finish(t, cmd)
	equal(t, "serve failed", out.code != 0, true)
	contains(t, "the error", out.stderr, "cannot isolate", "--docker", "--ssh", "--unconfined")
}

func TestLocalCannotWriteTheGatewaysCache(t *testing.T) {
	t.Parallel()
	cache := rig.Dir(t)
	cmd := sandgate(t, "serve", "--workspace", cache)
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+cache, "SANDGATE_STATE_DIR="+t.TempDir()+"/state", "SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0")
	contains(t, "the error", finish(t, cmd).stderr, "contains the gateway's cache")
}
