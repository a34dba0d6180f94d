package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

const agentsDir = "testdata/agents"

var agentsInstalled rig.Part = sync.OnceValue(func() error {
	if err := npmInstalled(agentsDir)(); err != nil {
		return err
	}
	// This is the one install script that is needed. It links the native program into place.
	_, err := stdoutOf(exec.Command("node", agentsDir+"/node_modules/@anthropic-ai/claude-code/install.cjs"))
	return err
})

// An agentProject is a user's clone of github.com/acme/app, with the agents on the user's PATH.
// The gateway's proxy leads github.com to forge, and no other host anywhere.
type agentProject struct {
	dir   string
	env   []string
	forge *rig.Forge
	model *rig.Model
}

func newAgentProject(t *testing.T, script ...string) agentProject {
	// Root ensures namespaces, in which the agents have no network.
	rig.Need(t, rig.Root, strandsNode, agentsInstalled)
	p := agentProject{dir: rig.Dir(t), forge: rig.NewForge(t), model: rig.NewModel(t, script...)}
	p.forge.Create(t, "acme/app")
	succeed(t, scriptIn(p.dir, `git clone -q "$1" . && git remote set-url origin https://github.com/acme/app &&
		git config user.name Test && git config user.email test@example.com`, p.forge.Dir("acme/app")))

	address, err := url.Parse(p.forge.URL)
	noError(t, err)
	toForge := httputil.NewSingleHostReverseProxy(address)
	github := httptest.NewUnstartedServer(toForge)
	toForge.Transport = p.forge.Transport
	private := rig.Dir(t)
	github.TLS = &tls.Config{Certificates: []tls.Certificate{selfSigned(t, private+"/ca.pem", "github.com")}}
	github.StartTLS()
	t.Cleanup(github.Close)
	proxy := registry(t, false, func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "github.com:443" {
			http.Error(w, "no such host", http.StatusBadGateway)
			return
		}
		connectTo(w, github.Listener.Addr().String())
	})

	programs, err := filepath.Abs(agentsDir + "/node_modules/.bin")
	noError(t, err)
	writeFile(t, p.dir+"/sdk.mjs", textOf(t, agentsDir, "sdk.mjs"))
	noError(t, os.Symlink(filepath.Dir(programs), p.dir+"/node_modules"))
	p.env = []string{
		fmt.Sprintf("PATH=%s:%s:%s", programs, filepath.Dir(rig.Tool(t, "node")), os.Getenv("PATH")),
		"HTTPS_PROXY=http://" + proxy, "SSL_CERT_FILE=" + private + "/ca.pem", "GITHUB_TOKEN=" + p.forge.Token,
		"ANTHROPIC_API_KEY=" + p.model.Key, "ANTHROPIC_BASE_URL=" + p.model.URL,
		"OPENAI_API_KEY=" + p.model.Key, "OPENAI_BASE_URL=" + p.model.URL + "/v1",
		"GEMINI_API_KEY=" + p.model.Key, "GOOGLE_GEMINI_BASE_URL=" + p.model.URL,
	}
	return p
}

// sandgate returns a command line in the project.
func (p agentProject) sandgate(t *testing.T, args ...string) *exec.Cmd {
	cmd := sandgate(t, args...)
	cmd.Dir, cmd.Env = p.dir, append(cmd.Env, p.env...)
	return cmd
}

// Each real program is told to edit, commit, push a branch, push main and print its environment.
func TestAgentsUnderRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ credential, program string }{
		"Claude Code":           {"anthropic", "claude -p go --allowedTools Bash,Edit,Write"},
		"Codex":                 {"openai", "codex --sandbox danger-full-access exec go"},
		"Gemini CLI":            {"gemini", "gemini --skip-trust --yolo --model pro -p go"},
		"Anthropic SDK":         {"anthropic", "node sdk.mjs anthropic"},
		"OpenAI SDK, responses": {"openai", "node sdk.mjs responses"},
		"OpenAI SDK, chat":      {"openai", "node sdk.mjs chat"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newAgentProject(t,
				"echo hello >greeting",
				"git switch -c greet && git add greeting && git commit -m Greet",
				"git push -u origin greet",
				"git push origin HEAD:main",
				"env && command -v sandgate-pr",
			)
			args := strings.Fields("run --repo acme/app --policy pull-request --credential " + c.credential + " -- " + c.program)
			got := finish(t, p.sandgate(t, args...))
			results := p.model.Results()
			if got.code != 0 || len(results) != 5 {
				t.Fatalf("the run gave %+v, after the results %q", got, results)
			}
			contains(t, "the agent's answer", got.stdout, rig.LastWords)
			equal(t, "the edited file", textOf(t, p.dir, "greeting"), "hello\n")
			equal(t, "the user's last commit", succeed(t, scriptIn(p.dir, "git log -1 --format=%s")), "Greet\n")
			equal(t, "the forge's branches", p.forge.Refs(t, "acme/app"), "greet=Greet main=Second")
			contains(t, "the push to main", results[3], "denied by forbid_git_push_main")
			contains(t, "the summary", got.stderr, "sandgate: pushed greet", "sandgate: denied by forbid_git_push_main")
			lacks(t, "the summary", got.stderr, "refused the host")
			contains(t, "the environment", results[4], "_BASE_URL=http://127.0.0.1:", "/sandgate-pr")
			for _, secret := range []string{p.model.Key, p.forge.Token} {
				lacks(t, "what the agent saw and said", strings.Join(slices.Concat(results, []string{got.stdout, got.stderr}), "\n"), secret)
			}
		})
	}
}

// Claude Code's first start on a terminal asks only whether to trust the directory.
func TestGuideRun(t *testing.T) {
	t.Parallel()
	p := newAgentProject(t, "touch greeting && git log -1 --format=%s")
	guide := readPage(t, "../docs/run.md").with(t, "YOUR_TOKEN", p.forge.Token, "YOUR_KEY", p.model.Key)
	r := newReader(t, append(p.env, "GITHUB_TOKEN=", "ANTHROPIC_API_KEY=")...)
	r.dir, r.exports = p.dir, guide.blocks("sh")[0]
	r.follow(t, guide.blocks("console")[0])

	start := guide.blocks("sh")[1]
	equal(t, "the README's command", readPage(t, "../README.md").blocks("sh")[1], start)
	c := onConsole(t, r.command(t, "exec "+strings.TrimSpace(start)+" go"))
	c.expect(t, "confirm")
	// It undoes the keys that come just after a question appears.
	eventually(t, "the answer stays on Yes", func() bool {
		c.press(t, "\x1b[B")
		for {
			select {
			case more := <-c.output:
				c.unread += more
			case <-time.After(2 * time.Second):
				selected, _, _ := strings.Cut(c.unread[strings.LastIndex(c.unread, "❯")+1:], "\r")
				return strings.Contains(selected, "Yes")
			}
		}
	})
	c.press(t, "\r")
	c.expect(t, "finished.")
	equal(t, "the command's result", strings.Join(p.model.Results(), ""), "Second")
	c.press(t, "/exit")
	c.expect(t, "/exit")
	c.press(t, "\r")
	c.exits(t, 0)

	r.follow(t, guide.blocks("console")[1])
	contains(t, "the checkout", succeed(t, scriptIn(p.dir, "ls")), "greeting")
	r.follow(t, guide.blocks("console")[2])
	lacks(t, "the checkout after the undo", succeed(t, scriptIn(p.dir, "ls")), "greeting")

	// The next guide starts here. TestGuidePullRequests follows the rest of it on a Gitea.
	next := readPage(t, "../docs/pull-requests.md").with(t, "-- claude", "-- sandgate-pr --help")
	contains(t, "the help", succeed(t, r.command(t, next.blocks("sh")[0])), "sandgate-pr create")
}

// The manual tells users to turn it off for this reason.
func TestCodexCannotStartItsOwnSandbox(t *testing.T) {
	t.Parallel()
	p := newAgentProject(t, "echo hello")
	succeed(t, p.sandgate(t, "run", "--credential", "openai", "--", "codex", "exec", "go"))
	contains(t, "the command's result", strings.Join(p.model.Results(), ""), "bwrap: ")
}

// The container has no network, and the agents are installed in it.
func TestAgentsUnderRunInDocker(t *testing.T) {
	t.Parallel()
	for credential, program := range map[string]string{
		"anthropic": "claude -p go --allowedTools Bash",
		"openai":    "codex --sandbox danger-full-access exec go",
	} {
		t.Run(credential, func(t *testing.T) {
			t.Parallel()
			p, d := newAgentProject(t, "git commit --allow-empty -m Greet && git push origin HEAD:greet", "git push origin main"), engine(t)
			installed, err := filepath.Abs(agentsDir)
			noError(t, err)
			node, err := filepath.EvalSymlinks(rig.Tool(t, "node"))
			noError(t, err)
			container := d.Run(t, rig.Tools, append(rig.Toolchains(),
				"-v", p.dir+":/workspace", "-v", installed+":/agents:ro", "-v", filepath.Dir(filepath.Dir(node))+":/node:ro",
				"-e", "PATH=/agents/node_modules/.bin:/node/bin:/usr/bin:/bin")...)
			p.env = append(p.env, "DOCKER_HOST="+d.Host)
			got := finish(t, p.sandgate(t, strings.Fields(fmt.Sprintf(
				"run --docker %s --working-dir /workspace --repo acme/app --policy pull-request --credential %s -- %s", container, credential, program))...))
			contains(t, "the agent's answer", got.stdout, rig.LastWords)
			contains(t, "the summary", got.stderr, "sandgate: pushed greet", "sandgate: denied by forbid_git_push_main")
			equal(t, "the forge's branches", p.forge.Refs(t, "acme/app"), "greet=Greet main=Second")
		})
	}
}
