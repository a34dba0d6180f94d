package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func unreachedRegistry(t testing.TB) string {
	return registry(t, false, func(http.ResponseWriter, *http.Request) { t.Error("an unlisted host was reached") })
}

func TestNodeFetchUsesTheTunnel(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("node", "nodejs"))
	// Node has proxy support of its own from 22.21.
	t.Run("system", func(t *testing.T) { checkNodeFetch(t, os.Getenv("PATH")) })
	t.Run("recent", func(t *testing.T) {
		node, err := filepath.EvalSymlinks(tool(t, "node"))
		noError(t, err)
		checkNodeFetch(t, filepath.Dir(node)+":"+os.Getenv("PATH"))
	})
}

func checkNodeFetch(t *testing.T, path string) {
	s := startWithRegistries(t, "npm", path)
	equal(t, "the output of an empty program", s.sh(t, "node -e '' 2>&1"), "")
	s.sh(t, "mkdir -p site/registry.npmjs.org && echo package >site/registry.npmjs.org/file")
	s.put(t, "get.js", `fetch(process.argv[2]).then(r => r.text()).then(t => process.stdout.write(t), e => console.dir(e, {depth: 9}))`)
	s.put(t, "own.js", `const server = require("http").createServer((_, w) => w.end("own")).listen(0, "127.0.0.1", async () => {
		console.log(await (await fetch("http://127.0.0.1:" + server.address().port)).text())
		process.exit()
	})`)
	const node = "NODE_EXTRA_CA_CERTS=ca.pem node --no-warnings "
	equal(t, "the download", s.sh(t, node+"get.js https://registry.npmjs.org/file"), "package\n")
	contains(t, "an untrusted certificate's error", s.sh(t, "node get.js https://registry.npmjs.org/file"), "SELF_SIGNED")
	contains(t, "an unlisted host's error", s.sh(t, node+"get.js https://"+unreachedRegistry(t)), "403")
	equal(t, "the sandbox's own server", s.sh(t, node+"own.js"), "own\n")
}

func TestNodeKeepsTheUsersOptions(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("node", "nodejs"))
	host := registry(t, false, sayPackage)
	s := start(t, onLocal(t), fmt.Sprintf("allow_hosts: [%q]", host), `env: ["NODE_OPTIONS=--title=mine --no-warnings"]`)
	s.sh(t, `rm -r "$(dirname "$TMPDIR")"`)
	equal(t, "plain HTTP, with the user's options", s.sh(t,
		`node -e 'fetch("http://`+host+`").then(r => r.text()).then(t => console.log(t + process.title))'`), "package\nmine\n")
}

func TestJVMUsesTheTunnel(t *testing.T) {
	rig.Need(t, rig.Program("javac", "default-jdk-headless"))
	classes := rig.Dir(t)
	compiled := sync.OnceValue(exec.Command("javac", "-d", classes, "testdata/Download.java").Run)
	download := func(t *testing.T, s *sandbox, host string) {
		noError(t, compiled())
		class, err := os.ReadFile(filepath.Join(classes, "Download.class"))
		noError(t, err)
		s.put(t, "Download.class", string(class))
		// A JVM never uses a proxy for 127.*, so the addresses are written in their IPv6 form.
		urls := strings.ReplaceAll("http://"+host+" https://"+unreachedRegistry(t), "127.0.0.2", "[::ffff:127.0.0.2]")
		out := s.sh(t, "set -f; java -XX:TieredStopAtLevel=1 Download "+urls+" 2>&1")
		contains(t, "the output", out, "package\npackage\n", "denied by allow_hosts")
		lacks(t, "the output", out, strings.TrimSpace(s.sh(t, `echo "${http_proxy%@*}" | cut -d: -f3`)))
	}
	host := registry(t, false, sayPackage)
	allowed := fmt.Sprintf("allow_hosts: [%q]", host)
	runOn(t, "ssh", onSSH, func(t *testing.T, s *sandbox) { download(t, s, host) }, allowed)
	onMachines(t, func(t *testing.T, m *machine) {
		m.home += `/a "user's" home`
		m.serve(t, "local: {}", allowed)
		download(t, m.sandbox, host)
	})
}

func TestRuntimesAreLeftAloneWithoutAllowedHosts(t *testing.T) {
	t.Parallel()
	s := serveWithForge(t, onLocal(t), tunnelForge(t))
	equal(t, "the variables", s.sh(t, `echo "$JAVA_TOOL_OPTIONS$NODE_OPTIONS$NODE_USE_ENV_PROXY"`), "\n")
}

// Two sandboxes of one account share a loopback and a user id.
func TestTunnelNeedsNoPasswordOnlyFromItsOwnSandbox(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("curl", "curl"))
	host := registry(t, false, sayPackage)
	s := start(t, onSSH(t), fmt.Sprintf("allow_hosts: [%q]", host))
	other := start(t, onHost(t, s.sshd, s.sshd.User, s.sshd.Port))
	get := fmt.Sprintf("curl -so /dev/null -w '%%{http_code}' --proxy %s http://%s", s.sh(t, `printf %s "${http_proxy#*@}"`), host)
	equal(t, "the status in the sandbox", s.sh(t, get), "200")
	equal(t, "the status in the other", other.sh(t, get), "407")
}
