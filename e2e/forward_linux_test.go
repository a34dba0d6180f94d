package e2e

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const portPage = "from the sandbox\n"

// listen starts testdata/port_server.py as a job, and returns its port.
func (s *sandbox) listen(t *testing.T, address string) string {
	t.Helper()
	rig.Need(t, rig.Program("python3", "python3"))
	s.put(t, "server.py", textOf(t, "testdata/port_server.py"))
	s.call(t, "sandbox_bash", input{"command": "/usr/bin/python3 server.py " + address + " port", "background": true}).job(t)
	s.await(t, "test -e port")
	return s.sh(t, "cat port; rm port")
}

// keepRunning starts cmd, which ends with the test, and returns the first line that it prints.
func keepRunning(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	noError(t, err)
	cmd.Stderr = t.Output()
	noError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	noError(t, err)
	return line
}

// forward runs sandgate forward, and returns the address at which it listens.
func (s *sandbox) forward(t *testing.T, port string) (address string, cmd *exec.Cmd) {
	t.Helper()
	cmd = s.gateway.command(t, "forward", s.name, "0:"+port)
	address, _, _ = strings.Cut(keepRunning(t, cmd), " ")
	contains(t, "the address", address, "127.0.0.1:")
	return address, cmd
}

// listenWith runs ssh with -L or -D on a free port, and returns that address. target follows it in the flag's value.
func (u sshUser) listenWith(t *testing.T, flag, target string) (address string, cmd *exec.Cmd) {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	address = free.Addr().String()
	noError(t, free.Close())
	cmd = u.command(t, "echo ready; sleep 600", flag, address+target, "-o", "ExitOnForwardFailure=yes")
	keepRunning(t, cmd)
	return address, cmd
}

// reach asks for a page with ssh -W, which prints why a connection is refused.
func (u sshUser) reach(t *testing.T, target string) outcome {
	t.Helper()
	cmd := u.command(t, "", "-W", target, "-o", "LogLevel=INFO")
	cmd.Stdin = strings.NewReader("GET / HTTP/1.0\r\n\r\n")
	return finish(t, cmd)
}

func curlPage(t *testing.T, args ...string) string {
	t.Helper()
	rig.Need(t, rig.Program("curl", "curl"))
	cmd := exec.CommandContext(t.Context(), "curl", append([]string{"-q", "-sS"}, args...)...)
	cmd.Env = []string{}
	return succeed(t, cmd)
}

func dialAndSay(t *testing.T, address, text string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, text)
	noError(t, err)
	return conn.(*net.TCPConn)
}

func readToEnd(t *testing.T, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	noError(t, err)
	return string(data)
}

func holdOpen(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn := dialAndSay(t, address, "hold\n")
	_, err := bufio.NewReader(conn).ReadString('\n')
	noError(t, err)
	return conn
}

func TestForwardCarriesConnections(t *testing.T) {
	t.Parallel()
	for door, open := range map[string]func(*testing.T, *sandbox, sshUser, string) (string, *exec.Cmd){
		"http": func(t *testing.T, s *sandbox, _ sshUser, port string) (string, *exec.Cmd) { return s.forward(t, port) },
		"ssh": func(t *testing.T, _ *sandbox, u sshUser, port string) (string, *exec.Cmd) {
			return u.listenWith(t, "-L", ":localhost:"+port)
		},
	} {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			s := onLocal(t)
			u := serveSSHDoor(t, s, setup{})
			address, cmd := open(t, s, u, s.listen(t, "127.0.0.1"))
			equal(t, "the page", strings.TrimSpace(curlPage(t, address)), strings.TrimSpace(portPage))
			s.gateway.hasRecorded(t, recordLine{Event: "call", Tool: "forward", Door: door, Client: "agent", Verdict: "allow"})
			contains(t, "the record", s.gateway.recordText(), `"target":"localhost:`)

			noise := make([]byte, 5<<20)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			conn := dialAndSay(t, address, "echo-at-end\n"+string(noise))
			noError(t, conn.CloseWrite())
			equal(t, "the reply to a caller that has sent all is whole", readToEnd(t, conn) == string(noise), true)

			conn = dialAndSay(t, address, "speak-first\n")
			equal(t, "what the port sent", readToEnd(t, conn), "spoken\n")
			_, err := conn.Write(noise)
			noError(t, err)
			noError(t, conn.Close())
			s.await(t, "test -e heard")
			equal(t, "the bytes taken by a port that has sent all", s.get(t, "heard"), "5242880")

			rig.Need(t, strandsNode)
			const client = `const ws = new WebSocket(process.argv[1]); ws.onopen = () => ws.send('hello'); ws.onmessage = (m) => { console.log(m.data); process.exit() }`
			equal(t, "a WebSocket", finish(t, exec.CommandContext(t.Context(), rig.Tool(t, "node"), "-e", client, "ws://"+address)).stdout, "HELLO\n")

			holdOpen(t, address)
			noError(t, cmd.Process.Kill())
			eventually(t, "each connection has ended", func() bool {
				return len(s.gateway.recordLines(t, recordLine{Event: "result", Tool: "forward"})) == 5
			})
		})
	}
}

func TestForwardReachesAContainerWithNoNetwork(t *testing.T) {
	t.Parallel()
	s := onBusybox(t)
	u := serveSSHDoor(t, s, setup{})
	s.put(t, "index.html", "hello")
	s.call(t, "sandbox_bash", input{"command": "httpd -f -p 127.0.0.1:3000", "background": true}).job(t)
	s.await(t, "wget -q -O /dev/null http://127.0.0.1:3000")
	proxy, _ := u.listenWith(t, "-D", "")
	for _, host := range []string{"localhost", "127.0.0.1", "App.Localhost"} {
		equal(t, host, curlPage(t, "--socks5-hostname", proxy, "http://"+host+":3000"), "hello")
	}
	sshEnded(t, u.reach(t, "localhost:3001"), 255, "sandgate: nothing listens on port 3001")
	sshEnded(t, u.reach(t, "elsewhere.invalid:3000"), 255, "only the sandbox's own loopback")
	s.gateway.hasRecorded(t, recordLine{Tool: "forward", Error: "forbidden"})
}

func TestForwardLeavesOutTheGatewaysLoopback(t *testing.T) {
	t.Parallel()
	other := httptest.NewUnstartedServer(http.NotFoundHandler())
	other.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("a server outside the sandbox was reached") }
	other.Start()
	t.Cleanup(other.Close)
	local := func(settings string) kind {
		return func(t testing.TB) *sandbox {
			return &sandbox{name: "box", dir: rig.Dir(t), settings: []string{"local: " + settings}}
		}
	}
	for name, k := range map[string]kind{"host": local("{network: host}"), "unconfined": local("{unconfined: true}"), "ssh": onSSH} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := k(t)
			s.settings = append(s.settings, "allow_hosts: [packages.invalid]")
			u := serveSSHDoor(t, s, setup{})
			contains(t, "its own server's page", u.reach(t, "localhost:"+s.listen(t, "127.0.0.1")).stdout, portPage)
			sshEnded(t, u.reach(t, other.Listener.Addr().String()), 255, "no command of sandbox box listens")
			sshEnded(t, u.reach(t, s.sh(t, `printf %s "${http_proxy#*@}"`)), 255, "tunnel to the gateway")
		})
	}
}

func TestForwardIsJudged(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	u := serveSSHDoor(t, s, setup{settings: []string{"policy: {locked: [read-only]}"}})
	sshEnded(t, u.reach(t, "localhost:3000"), 255, "sandgate: denied by default_deny")
	for body, status := range map[string]int{`{"port":3000}`: 403, `{"port":65536}`: 400, `{}`: 400, `3000`: 400} {
		request := s.gateway.newRequest(t, "agent", "POST", s.route("forward"), strings.NewReader(body+"\n"+`{"type":"stdin_end"}`))
		request.Header.Set("Content-Type", "application/x-ndjson")
		equal(t, body, send(request).status, status)
	}
	s.gateway.hasRecorded(t, recordLine{Tool: "forward", Door: "http", Verdict: "deny"})
	sshEnded(t, finish(t, s.gateway.command(t, "forward", "box", "localhost:80:80")), 2, "is not PORT or LOCAL:PORT")
	sshEnded(t, finish(t, s.gateway.command(t, "forward", "nowhere", "0:80")), 1, "nowhere")
}

func TestForwardDoesNotHoldUpADrain(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	u := serveSSHDoor(t, s, setup{env: []string{"SANDGATE_LIMITS_DRAIN_TIME=1h"}})
	port := s.listen(t, "::1")
	address, _ := s.forward(t, port)
	holdOpen(t, address)
	keepRunning(t, func() *exec.Cmd {
		cmd := u.command(t, "", "-W", "localhost:"+port)
		cmd.Stdin = strings.NewReader("hold\n")
		return cmd
	}())
	noError(t, s.gateway.cmd.Process.Signal(syscall.SIGTERM))
	s.gateway.exitsCleanly(t)
}
