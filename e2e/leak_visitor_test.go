package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/crypto/ssh"
)

// A visitor is the client agent with connections of its own to all four doors,
// which close with the test. It starts no program, so its calls are quick.
type visitor struct {
	t       testing.TB
	s       *sandbox
	name    string
	http    *http.Client
	mcp     mcpClient
	dialSSH func() *ssh.Client
	ssh     *ssh.Client
	docker  *client.Client
}

// asAgent adds a token to the requests of one transport.
type asAgent struct {
	*http.Transport
	token string
}

func (a asAgent) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+a.token)
	return a.Transport.RoundTrip(req)
}

func newVisitor(t testing.TB, s *sandbox, w ways, name string) visitor {
	t.Helper()
	v := visitor{t: t, s: s, name: name}
	v.http = &http.Client{Transport: asAgent{&http.Transport{}, s.gateway.token(t, "agent")}, Timeout: patience}
	t.Cleanup(v.http.CloseIdleConnections)
	v.mcp = connect(t, &mcp.StreamableClientTransport{Endpoint: w.mcp.MCP.URL, HTTPClient: v.http})

	own, host := readSigner(t, w.sshDoor.SSH.IdentityFile), readSigner(t, s.gateway.state("ssh_host_key"))
	v.dialSSH = func() *ssh.Client {
		conn, err := ssh.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", w.sshDoor.SSH.Port), &ssh.ClientConfig{
			User: s.name, Auth: []ssh.AuthMethod{ssh.PublicKeys(own)}, HostKeyCallback: ssh.FixedHostKey(host.PublicKey()),
		})
		noError(t, err)
		return conn
	}
	v.ssh = v.dialSSH()
	t.Cleanup(func() { _ = v.ssh.Close() })

	for _, entry := range w.dockerDoor.env {
		if socket, ok := strings.CutPrefix(entry, "DOCKER_HOST=unix://"); ok {
			v.docker = dockerSocket(socket).client(t)
		}
	}
	return v
}

func readSigner(t testing.TB, path string) ssh.Signer {
	t.Helper()
	data, err := os.ReadFile(path)
	noError(t, err)
	key, err := ssh.ParsePrivateKey(data)
	noError(t, err)
	return key
}

func (v visitor) want(got ending, code int, text string) {
	v.t.Helper()
	if got.code != code || !strings.Contains(got.text, text) {
		v.t.Errorf("got %+v, want %d and %q", got, code, text)
	}
}

func (v visitor) newRequest(method, route string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(v.t.Context(), method, v.s.gateway.url+v.s.route(route), body)
	noError(v.t, err)
	if method == "POST" {
		req.Header.Set("Content-Type", "application/json")
	}
	return req
}

func (v visitor) request(method, route string, body io.Reader) reply {
	return sendBy(v.http, v.newRequest(method, route, body))
}

func (v visitor) tool(name string, in input) reply { return v.request("POST", name, in.reader(v.t)) }

func (v visitor) run(in input) ending { return v.tool("sandbox_bash", in).ending() }

// abandon hangs up after the first line of a streamed answer.
func (v visitor) abandon(method, route string, body io.Reader) {
	req := v.newRequest(method, route, body)
	req.Header.Set("Accept", "application/x-ndjson")
	resp, err := v.http.Do(req)
	noError(v.t, err)
	defer resp.Body.Close()
	equal(v.t, "the status of "+route, resp.StatusCode, http.StatusOK)
	v.awaitLine(resp.Body)
}

func (v visitor) awaitLine(r io.Reader) {
	v.t.Helper()
	_, err := bufio.NewReader(r).ReadString('\n')
	noError(v.t, err)
}

func (v visitor) overSSH(script string) ending {
	session, err := v.ssh.NewSession()
	noError(v.t, err)
	defer session.Close()
	out, err := session.CombinedOutput(script)
	if exit := new(ssh.ExitError); errors.As(err, &exit) {
		return ending{exit.ExitStatus(), string(out)}
	}
	noError(v.t, err)
	return ending{0, string(out)}
}

func (v visitor) overDocker(script string) ending {
	id, attached := attachExec(v.t, v.docker, v.s.name, "sh", "-c", script)
	defer attached.Close()
	var out strings.Builder
	_, err := stdcopy.StdCopy(&out, &out, attached.Reader)
	noError(v.t, err)
	status, err := v.docker.ContainerExecInspect(v.t.Context(), id)
	noError(v.t, err)
	return ending{status.ExitCode, out.String()}
}
