package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// The other two guides are followed by TestGuideRun and TestGuidePullRequests, beside the fixtures that they need.

func TestGuideStrands(t *testing.T) {
	t.Parallel()
	t.Run("container", func(t *testing.T) {
		t.Parallel()
		const name = "strands-guide"
		d := engine(t)
		d.Run(t, rig.Tools, "--name", name, "-w", "/workspace")
		guide := readPage(t, "../docs/strands.md").with(t, "--docker box", "--docker "+name, "'box", "'"+name)
		followStrandsGuide(t, guide, guide.blocks("sh")[0], "DOCKER_HOST="+d.Host)
	})
	t.Run("host", func(t *testing.T) {
		t.Parallel()
		site := sshSite(t)
		guide := readPage(t, "../docs/strands.md").with(t, "--ssh me@build1 --working-dir /home/me/app", strings.Join(site.flags, " "), "'box", "'127.0.0.1")
		followStrandsGuide(t, guide, guide.blocks("sh")[1], append(site.env, "SANDGATE_STATE_DIR=")...)
	})
}

// followStrandsGuide starts the gateway with serve and env, and runs each of the guide's programs with a scripted model.
func followStrandsGuide(t *testing.T, guide page, serve string, env ...string) {
	rig.Need(t, rig.OpenSSH, rig.Program("docker", "docker.io"), strandsNode, strandsInstalled)
	r := newReader(t)
	second := *r
	r.env = slices.Concat(r.env, env)
	second.env = slices.Concat(second.env, []string{fmt.Sprintf("PATH=%s:%s:%s", newWay(t, "").bin, filepath.Dir(rig.Tool(t, "node")), os.Getenv("PATH"))})
	g := r.serve(t, serve, defaultStateDir)

	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(g.read("state/address.json")), &address))
	_, port, err := net.SplitHostPort(address.SSH)
	noError(t, err)
	guide = guide.with(t, "7422", port, "http://127.0.0.1:7420", g.url)
	installed, err := filepath.Abs(strandsDir)
	noError(t, err)
	noError(t, os.Symlink(installed+"/node_modules", r.dir+"/node_modules"))

	for i, program := range guide.blocks("js") {
		tool := "sandbox_shell"
		if strings.Contains(program, "McpClient") {
			tool = "sandbox_bash"
		}
		model := fmt.Sprintf("new ScriptedModel([{ tool: %q, input: { command: 'git push origin main' } }])", tool)
		program = page{guide.path, program}.with(t, "new Agent({", "new Agent({ model: "+model+",").text
		writeFile(t, r.dir+"/agent.mjs", fmt.Sprintf("import { ScriptedModel } from %q\n%s", installed+"/agent.js", program))
		second.follow(t, guide.blocks("console")[0])
		equal(t, "the denials so far", strings.Count(finish(t, second.command(t, "sandgate audit --denied")).stdout, "DENY"), i+1)
	}

	var client struct {
		MCPServers struct {
			Sandgate struct {
				Command string
				Args    []string
			}
		}
	}
	noError(t, json.Unmarshal([]byte(guide.blocks("json")[0]), &client))
	entry := client.MCPServers.Sandgate
	relay := second.command(t, entry.Command+" "+strings.Join(entry.Args, " "))
	relay.Stdin = strings.NewReader(listToolsRequest + "\n")
	contains(t, "the tools of the MCP entry", finish(t, relay).stdout, "sandbox_bash", "sandbox_file_editor")
}

const listToolsRequest = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

func TestGuideTesting(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("curl", "curl"))
	d := engine(t)
	guide := readPage(t, "../docs/testing.md").with(t, "golang:1.26", d.Import(t, rig.Tools))
	r := newReader(t, "DOCKER_HOST="+d.Host)
	writeFile(t, r.dir+"/sandgate.yaml", guide.blocks("yaml")[0])
	g := r.serve(t, guide.blocks("sh")[0], defaultStateDir)
	guide = guide.with(t, "http://127.0.0.1:7420", g.url)

	for greeting, code := range map[string]int{"hello": 0, "goodbye": 2} {
		r.dir = rig.Dir(t)
		writeFile(t, r.dir+"/app.sh", "echo "+greeting)
		writeFile(t, r.dir+"/Makefile", "e2e:\n\tmkdir -p results\n\tsh app.sh | tee results/report | grep hello\n")
		writeFile(t, r.dir+"/e2e.sh", guide.blocks("sh")[1])
		if out := finish(t, r.command(t, guide.blocks("sh")[2])); out.code != code {
			t.Fatalf("the script gave %+v, want exit code %d", out, code)
		}
		equal(t, "the report", readPage(t, r.dir+"/results/report").text, greeting+"\n")
		equal(t, "what is left", g.onEngine(t)+g.listed(t, "operator"), "")
	}
}

func TestGuideTeam(t *testing.T) {
	t.Parallel()
	d, forge := engine(t), rig.NewForge(t)
	forge.Create(t, "acme/app")
	guide := readPage(t, "../docs/team.md").with(t, "golang:1.26", d.Import(t, rig.Tools), "YOUR_TOKEN", forge.Token,
		"url: https://github.com", fmt.Sprintf("url: %s\n       ca_file: %s", forge.URL, forge.CAFile), "https://github.com", forge.URL)
	server := newReader(t, "DOCKER_HOST="+d.Host, "SANDGATE_LISTEN_SSH=")
	trusted := renewCertificate(t, server.dir)
	config := guide.blocks("yaml")[0]
	writeFile(t, server.dir+"/sandgate.yaml", config)
	g := server.serve(t, guide.blocks("sh")[0], "state")
	guide = guide.with(t, "https://gate.example:7420", g.url, "ANAS_TOKEN", g.token(t, "ana"))

	ana := newReader(t, "SSL_CERT_FILE="+server.dir+"/cert.pem")
	ana.follow(t, guide.blocks("console")[0])
	equal(t, "the forge's branches", forge.Refs(t, "acme/app"), "main=Second")
	asBen := finish(t, ana.command(t, "SANDGATE_TOKEN="+g.token(t, "ben")+" sandgate exec ana-1 -- true"))
	contains(t, "Ben's answer", asBen.stderr, `no sandbox named "ana-1"`)

	var client struct {
		MCPServers struct {
			Sandgate struct {
				URL     string
				Headers struct{ Authorization string }
			}
		}
	}
	noError(t, json.Unmarshal([]byte(guide.blocks("json")[0]), &client))
	entry := client.MCPServers.Sandgate
	listTools := func() reply {
		req, err := http.NewRequestWithContext(t.Context(), "POST", entry.URL, strings.NewReader(listToolsRequest))
		noError(t, err)
		req.Header = http.Header{"Authorization": {entry.Headers.Authorization},
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		return sendBy(&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}, req)
	}
	contains(t, "the tools of the MCP entry", string(listTools().body), "sandbox_bash")

	server.follow(t, guide.blocks("console")[1])
	writeFile(t, server.dir+"/sandgate.yaml", page{guide.path, config}.with(t, "name: ana", "name: cy").text)
	server.follow(t, guide.blocks("console")[2])
	equal(t, "the status once Ana has left", listTools().status, http.StatusUnauthorized)
	server.follow(t, "$ sandgate sandbox rm --config sandgate.yaml ana-1")
}
