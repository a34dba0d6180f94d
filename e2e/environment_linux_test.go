package e2e

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// companyRegistry starts an npm registry with a CA of its own, and returns its address and that CA in PEM.
func companyRegistry(t *testing.T) (host, ca string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"name":"tool","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"name":"tool","version":"1.2.3"}}}`)
	}))
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestLocalSandboxTrustsTheUsersCertificates(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("npm", "npm"), rig.Program("curl", "curl"), rig.Program("openssl", "openssl"))
	host, ca := companyRegistry(t)
	dir := rig.Dir(t)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))
	writeFile(t, dir+"/ca.pem", ca)
	writeFile(t, dir+"/client.key", key)
	noError(t, exec.Command("openssl", "rehash", dir).Run())
	writeFile(t, dir+"/both.pem", "\ufeff"+strings.ReplaceAll(ca+key, "\n", "\r\n"))
	s := &sandbox{name: "box", dir: rig.Dir(t), settings: []string{"local: {network: host}", "env: [PIP_CERT=" + dir + "/ca.pem, AWS_CA_BUNDLE=own.pem]"}}
	g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{
		"NODE_EXTRA_CA_CERTS=" + dir + "/both.pem", "SSL_CERT_FILE=" + dir + "/ca.pem", "CURL_CA_BUNDLE=" + dir + "/ca.pem",
		"SSL_CERT_DIR=" + dir, "AWS_CA_BUNDLE=" + dir + "/ca.pem", "DENO_CERT=" + dir + "/missing.pem",
	}})
	s.sh(t, `rm -r "$(dirname "$TMPDIR")"`)
	contains(t, "curl's output", s.sh(t, "curl -sS https://"+host), "1.2.3")
	contains(t, "curl's output with the directory", s.sh(t, `d=$SSL_CERT_DIR; env -i curl -sS --capath "$d" https://`+host), "1.2.3")
	equal(t, "npm's output", s.sh(t, "npm view --globalconfig /dev/null --no-update-notifier --fetch-retries 0 --registry https://"+host+" tool version"), "1.2.3\n")
	equal(t, "a file that env names", s.sh(t, `cat "$PIP_CERT"`), ca)
	equal(t, "a value of the sandbox's own", s.sh(t, `echo "$AWS_CA_BUNDLE"`), "own.pem\n")
	equal(t, "the keys in reach", s.sh(t, `grep -Rls 'PRIVATE KEY' "$NODE_EXTRA_CA_CERTS" "$SSL_CERT_DIR" `+dir+` || true`), "")
	contains(t, "the log", g.log(), "DENO_CERT", "missing.pem")
}

func TestPathGoesBeforeThePATH(t *testing.T) {
	t.Parallel()
	runOn(t, "busybox", onBusybox, func(t *testing.T, s *sandbox) {
		equal(t, "the PATH", s.sh(t, `echo "$PATH"`), "/one:/two:/bin\n")
	}, "path: [/one, /two/]", "env: [PATH=/bin]")
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		dir := rig.Dir(t)
		noError(t, os.Mkdir(dir+"/bin", 0o755))
		noError(t, os.WriteFile(dir+"/bin/date", []byte("#!/bin/sh\necho mine\n"), 0o755))
		writeFile(t, dir+"/credentials", "secret")
		s := start(t, onLocal(t), "path: ["+dir+"/bin]")
		equal(t, "the program, and what is beside it", s.sh(t, "date; ls "+dir), "mine\nbin\n")
	})
}

func TestServeEnvFlag(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	s.name, s.gateway = "local", newGateway(t)
	g := s.gateway
	g.args = []string{"--workspace", s.dir, "--env", "A=1,2", "--env", "TOOLS=/x:$PATH"}
	g.env = []string{"SANDGATE_STATE_DIR=" + g.dir + "/state", "SANDGATE_LISTEN_HTTP=127.0.0.1:0"}
	g.launch(t)
	equal(t, "the variables", s.sh(t, `echo "$A $TOOLS"`), "1,2 /x:$PATH\n")
	contains(t, "the log", g.log(), "--env", "$PATH", "not expanded")
}

// ownServer answers with the request's target and body, on every address.
const ownServer = `
import http.server as h, socket, sys
class Echo(h.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        text = b"own " + self.path.encode() + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        text += self.headers.get("Proxy-Authorization", "").encode() + b"\n"
        self.send_response(200); self.send_header("Content-Length", len(text)); self.end_headers(); self.wfile.write(text)
    do_POST = do_GET
class Server(h.ThreadingHTTPServer):
    address_family = socket.AF_INET6
server = Server(("::", int(sys.argv[1])), Echo)
print(flush=True)
server.serve_forever()`

func TestTunnelReachesTheSandboxsOwnServer(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("curl", "curl"), rig.Program("python3", "python3"))
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the gateway's loopback was reached") }))
	t.Cleanup(outside.Close)
	_, port, _ := net.SplitHostPort(outside.Listener.Addr().String())
	allowed := registry(t, false, sayPackage)
	name, err := os.Hostname()
	noError(t, err)
	s := start(t, onLocal(t), fmt.Sprintf("allow_hosts: [%q]", allowed))
	s.put(t, "server.py", ownServer)
	withServer := func(script string) string {
		return s.sh(t, "exec 3< <(exec python3 server.py "+port+" 2>/dev/null); read <&3; "+script+"; kill $!; wait $! || true")
	}
	var script, want string
	for _, host := range []string{"0.0.0.0", name, strings.ToUpper(name), "[::1]", "[::]", "127.0.0.1", "127.8.9.10", "app.localhost"} {
		// Programs differ in what no_proxy covers, so each address must work through the proxy too.
		script += fmt.Sprintf("for how in '' --noproxy=none '--noproxy=none -p'; do curl -gsS ${how/=/ } 'http://%s:%s/a?b'; done; ", host, port)
		want += strings.Repeat("own /a?b\n", 3)
	}
	equal(t, "the answers", withServer(script+":"), want)

	own := "http://" + name + ":" + port
	equal(t, "the answers on one connection", withServer(fmt.Sprintf(
		"curl -sS -d body http://%[1]s %[2]s/1 %[2]s/2 http://%[1]s --next -H 'Transfer-Encoding: chunked' -d body http://%[1]s --next %[2]s/3", allowed, own)),
		"package\nown /1body\nown /2body\npackage\npackage\nown /3\n")
	contains(t, "the answer with no server", s.sh(t, "curl -sSi "+own), "502", "nothing in the sandbox listens")
}
