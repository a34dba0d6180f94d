package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// planted is in every credential that a test leaves for doctor to find.
const planted = "planted-0123456789abcdefghij"

type finding struct{ Name, Outcome, Detail, Remedy string }

// findings has a line of "OUTCOME NAME: DETAIL" for each check.
type findings string

// doctor runs sandgate doctor, and checks what holds for every report.
func (g *gateway) doctor(t testing.TB, code int, names ...string) findings {
	t.Helper()
	out := finish(t, g.command(t, "doctor", append(names, "--json")...))
	var report struct {
		OK        bool
		Checks    []finding
		Sandboxes []struct{ Checks []finding }
	}
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil || out.code != code || report.OK != (code == 0) {
		t.Fatalf("sandgate doctor gave %+v, want exit code %d", out, code)
	}
	lacks(t, "the report", out.stdout, planted)
	for _, s := range report.Sandboxes {
		report.Checks = append(report.Checks, s.Checks...)
	}
	var lines string
	for _, f := range report.Checks {
		lines += f.Outcome + " " + f.Name + ": " + f.Detail + "\n"
		if f.Remedy == "" && (f.Outcome == "warn" || f.Outcome == "fail") {
			t.Errorf("%+v has no remedy", f)
		}
	}
	return findings(lines)
}

// has checks for a line that begins with start and has each part.
func (f findings) has(t testing.TB, start string, parts ...string) {
	t.Helper()
	for line := range strings.Lines(string(f)) {
		if strings.HasPrefix(line, start) {
			contains(t, start, line, parts...)
			return
		}
	}
	t.Errorf("no %q among:\n%s", start, f)
}

// withHome makes a container whose home is a new directory of this machine with these files.
func withHome(t testing.TB, image rig.Image, files map[string]string, flags ...string) (*sandbox, string) {
	t.Helper()
	home := rig.Dir(t)
	for name, text := range files {
		noError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		writeFile(t, filepath.Join(home, name), text)
	}
	s := inContainer(t, image, append(flags, "-v", home+":/home/own", "-e", "HOME=/home/own")...)
	return s, home
}

func TestDoctorPassesCleanSandboxes(t *testing.T) {
	t.Parallel()
	runOn(t, "busybox", onBusybox, func(t *testing.T, s *sandbox) {
		found := s.gateway.doctor(t, 0)
		found.has(t, "ok runner", "linux/", "user 1000:1000")
		found.has(t, "ok spawn_check")
		found.has(t, "ok write_confinement")
		found.has(t, "ok credentials")
		found.has(t, "skip git")
		contains(t, "the text", s.gateway.cli(t, "doctor", "box"), "box (docker)", "  ok    reachable", " 0 failed")
	}, "writable: [/tmp]")
	t.Run("look-alikes", func(t *testing.T) {
		t.Parallel()
		s, home := withHome(t, rig.Tools, map[string]string{
			".ssh/id_ed25519.pub": "ssh-ed25519 AAAA", ".git-credentials": "", ".netrc": "# machine a password b\n",
			".config/gh/hosts.yml": "forge.example:\n  user: me\n",
			".gitconfig":           "[credential]\nhelper =\n[http]\nextraHeader = X-Trace: 1\n[remote \"a\"]\nurl = https://me@forge.example/a\npushurl = ssh://git@forge.example:22/a\n",
		})
		noError(t, syscall.Mkfifo(home+"/.ssh/pipe", 0o600))
		found := startGated(t, s, "spawn_check: off", "policy: {mode: log_only}").gateway.doctor(t, 0)
		found.has(t, "ok credentials")
		found.has(t, "ok git: 2.")
		found.has(t, "warn forge", "does not say")
		found.has(t, "warn spawn_check")
		found.has(t, "warn policy", "log_only")
	})
}

func TestDoctorFindsWhatWeakensTheLock(t *testing.T) {
	t.Parallel()
	for name, image := range map[string]rig.Image{"git": rig.Tools, "busybox": rig.Busybox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, home := withHome(t, image, map[string]string{
				".ssh/deploy":          "-----BEGIN OPENSSH PRIVATE KEY-----\n" + planted,
				".ssh/odd\x1b[2J":      "-----BEGIN RSA PRIVATE KEY-----\n" + planted,
				".git-credentials":     "https://me:" + planted + "@forge.example\n",
				".netrc":               "machine forge.example\r\n login me\r\n password " + planted,
				".config/gh/hosts.yml": "forge.example:\n  oauth_token: " + planted,
				".gitconfig": "\ufeff[Credential] Helper = !echo " + planted + "\r\n[include]\r\npath = more\r\n" +
					"[url \"https://" + planted + "@forge.example/\"]\r\ninsteadOf = forge:\r\n",
				"more":              "[http \"https://forge.example\"]\nextraHeader = AUTHORIZATION: basic " + planted,
				"w/app/.git/config": "[remote \"origin\"]\nurl = https://me:" + planted + "@forge.example/a\n",
			}, "-e", "GH_TOKEN="+planted, "-e", "GITLAB_TOKEN="+planted, "-e", "SSH_AUTH_SOCK=/home/own/a", "-e", "DOCKER_HOST=unix:///home/own/d")
			for _, name := range []string{"a", "d"} {
				socket, err := net.Listen("unix", filepath.Join(home, name))
				noError(t, err)
				defer socket.Close()
			}
			s.dir = "/home/own/w"
			found := start(t, s, "pass_env: [GITLAB_TOKEN]", "policy: {locked: [guardrails]}").gateway.doctor(t, 1)
			found.has(t, "warn withheld_variable", "GH_TOKEN", "SSH_AUTH_SOCK")
			found.has(t, "fail passed_variable", "GITLAB_TOKEN")
			found.has(t, "fail private_key", "/home/own/.ssh/deploy")
			found.has(t, "fail agent_socket", "/home/own/a")
			found.has(t, "fail credential_file", ".git-credentials", ".netrc", "gh/hosts.yml")
			found.has(t, "warn credential_helper", "credential.helper in /home/own/.gitconfig")
			found.has(t, "fail git_setting", "url.insteadof in /home/own/.gitconfig", "remote.url in /home/own/w/app/.git/config")
			found.has(t, "fail docker_socket", "/home/own/d")
			if image == rig.Tools {
				found.has(t, "fail git_setting", "http.extraheader in /home/own/more")
			}
			text := finish(t, s.gateway.command(t, "doctor")).stdout
			contains(t, "the text", text, "FAIL  private_key", "-> Remove them")
			lacks(t, "the text", text, "\x1b")
			lacks(t, "the log", s.gateway.log(), planted)
		})
	}
}

func TestDoctorChecksForgesAndGit(t *testing.T) {
	t.Parallel()
	forge := rig.NewForge(t)
	forge.Create(t, "public/app")
	forge.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/v3/user" && r.Header.Get("Authorization") != "token "+forge.Token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return r.URL.Path == "/api/v3/user"
	})
	s, home := withHome(t, rig.Busybox, map[string]string{"git": "#!/bin/sh\necho git version 2.40.1\n"})
	noError(t, os.Chmod(home+"/git", 0o700))
	s.settings = append(s.settings, "env: [PATH=/home/own:/bin]")
	token := writeFile(t, rig.Dir(t)+"/token", forge.Token)
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{fmt.Sprintf(
		"forges: [{%s, repositories: [public/app]}, {%[1]s, repositories: [acme/*]}]",
		fmt.Sprintf("url: %q, ca_file: %q, token_file: %q, sandboxes: [box]", forge.URL, forge.CAFile, token))}})
	found := g.doctor(t, 0)
	found.has(t, "ok forge: "+forge.URL+": the token may push to public/app")
	found.has(t, "ok forge: "+forge.URL+": the API accepts")
	equal(t, "the pushes", forge.Pushes(), 0)

	writeFile(t, token, planted)
	equal(t, "the refusals", strings.Count(string(g.doctor(t, 1)), "the token is refused"), 2)
	noError(t, os.Remove(token))
	noError(t, os.WriteFile(home+"/git", []byte("#!/bin/sh\necho git version 2.9.5\n"), 0o700))
	found = g.doctor(t, 1)
	found.has(t, "fail forge", "token_file")
	found.has(t, "fail git", "2.9.5 is too old")
}

func TestDoctorWakesNothing(t *testing.T) {
	t.Parallel()
	s := serveTemplate(t, engine(t).Import(t, rig.Busybox)).createSmall(t, "dozing")
	s.gateway.doctor(t, 0, s.name).has(t, "ok runner")
	s.gateway.cli(t, "sandbox", "stop", s.name)
	s.gateway.doctor(t, 0, s.name).has(t, "skip reachable", "stopped")
	equal(t, "the state", s.status(t).State, "stopped")
}

func TestDoctorExplainsWhatItCannotCheck(t *testing.T) {
	t.Parallel()
	gone := &sandbox{name: "gone", dir: "/workspace", settings: []string{fmt.Sprintf("docker: {container: none, host: %q}", engine(t).Host)}}
	g := serve(t, setup{sandboxes: []*sandbox{gone, onBusybox(t)}})
	g.doctor(t, 1).has(t, "fail reachable", "none")
	g.doctor(t, 0, "box")
	g.doctor(t, 1, "typo").has(t, "fail gateway", `no sandbox named "typo"`)
	g.doctor(t, 1, "--client", "agent").has(t, "fail gateway", "only an operator")

	g.stop(t, syscall.SIGTERM)
	found := g.doctor(t, 1)
	found.has(t, "ok configuration")
	found.has(t, "fail gateway", "sandgate serve")
	writeFile(t, g.config, "sandboxs: []\n")
	g.doctor(t, 1).has(t, "fail configuration", "sandboxs")
}
