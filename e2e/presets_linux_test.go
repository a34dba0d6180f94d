package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/md5"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

var registryHosts = []string{
	"registry.npmjs.org", "pypi.org", "files.pythonhosted.org", "proxy.golang.org", "index.crates.io", "static.crates.io",
	"repo.maven.apache.org", "rubygems.org", "index.rubygems.org", "deb.debian.org", "eu.archive.ubuntu.com",
}

// Each script in testdata/presets publishes a package below $SITE/HOST, and then has the
// real client install it from its default registry.
func TestPresetsServeTheirClients(t *testing.T) {
	t.Parallel()
	for preset, clients := range map[string][]rig.Part{
		"npm":      {rig.Program("npm", "npm")},
		"pypi":     {rig.Program("pip3", "python3-pip")},
		"go":       {rig.Program("python3", "python3")},
		"cargo":    {rig.Program("cargo", "cargo")},
		"maven":    {rig.Program("mvn", "maven")},
		"rubygems": {rig.Program("gem", "ruby"), rig.Program("bundle", "ruby-bundler")},
		"apt":      {rig.Program("apt-get", "apt")},
	} {
		t.Run(preset, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, append(clients, rig.Root)...)
			path := "/usr/bin:" + os.Getenv("PATH")
			if preset == "cargo" { // The programs that rustup puts on the PATH need the real HOME.
				root, err := stdoutOf(exec.Command("rustc", "--print", "sysroot"))
				noError(t, err)
				path = strings.TrimSpace(root) + "/bin:" + path
			}
			script, err := os.ReadFile("testdata/presets/" + preset + ".sh")
			noError(t, err)
			s := startWithRegistries(t, preset, path)
			s.put(t, "script", string(script))
			contains(t, "the output", s.sh(t, "SITE=$PWD/site CA=$PWD/ca.pem sh -e script 2>&1"), "hello from "+preset)
		})
	}
}

// startWithRegistries starts a sandbox that is allowed a preset. Its gateway has a hosts file and a proxy
// that lead registryHosts to the workspace's site directory, so nothing leaves this machine.
func startWithRegistries(t *testing.T, preset, path string) *sandbox {
	s := onLocal(t)
	files := func(w http.ResponseWriter, r *http.Request) {
		name := filepath.Join(s.path("site"), r.Host, r.URL.Path)
		if data, err := os.ReadFile(name); err == nil {
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(data))) // Bundler checks it.
		}
		http.ServeFile(w, r, name)
	}
	secure := httptest.NewUnstartedServer(http.HandlerFunc(files))
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{selfSigned(t, s.path("ca.pem"), registryHosts...)}}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	proxy := registry(t, false, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			connectTo(w, secure.Listener.Addr().String())
		} else {
			files(w, r)
		}
	})

	s.settings = append(s.settings, fmt.Sprintf("allow_hosts: [%s, 127.0.0.2]", preset))
	start(t, onLocal(t)) // The runner is built with the usual PATH.
	g := newGateway(t)
	s.gateway = g
	g.config = writeFile(t, g.dir+"/sandgate.yaml", setup{sandboxes: []*sandbox{s}}.yaml())
	g.args = []string{"--config", g.config}
	g.env = []string{"PATH=" + path, "HTTP_PROXY=http://" + proxy, "HTTPS_PROXY=http://" + proxy, "NO_PROXY=localhost"}
	hosts := writeFile(t, g.dir+"/hosts", "127.0.0.1 localhost\n127.0.0.2 "+strings.Join(registryHosts, " ")+"\n")
	g.adjust = func(cmd *exec.Cmd) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, hosts}, cmd.Args...)
	}
	g.launch(t)
	return s
}

// connectTo answers a CONNECT request with a connection to address.
func connectTo(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// selfSigned makes a certificate for names, and writes it to file for clients to trust.
func selfSigned(t *testing.T, file string, names ...string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	noError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: names, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	noError(t, err)
	writeFile(t, file, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
