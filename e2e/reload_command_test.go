package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestReloadCommandSaysWhatChanged(t *testing.T) {
	file, setting := withTeamPolicy(t)
	s := onLocal(t)
	s.settings = append(s.settings, "env: [A=first]")
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{setting, "log: {format: text}", "templates: [{name: go, image: old}]"}})
	g.request(t, "agent", "POST", "/v1/reload", nil).refused(t, http.StatusForbidden, "operator")
	contains(t, "an idle reload", g.cli(t, "reload"), "No setting changed")

	writeFile(t, file, fmt.Sprintf(forbidProgram, "uname"))
	edited := strings.NewReplacer("A=first", "A=second", "format: text", "format: json", "image: old", "image: new",
		"./state", "./moved", "name: operator", "name: admin").Replace(g.read("sandgate.yaml"))
	writeFile(t, g.config, edited)
	out := g.cli(t, "reload")
	contains(t, "the reload", out, "sandboxes["+s.name+"].env", file, "clients[admin] (added)", "clients[operator] (removed)",
		"ended their commands:\n  "+s.name+"\n", "new sandbox to take effect:\n  templates[go].image\n", "restart to take effect:\n  state_dir\n  log.format\n")
	lacks(t, "the reload", out, "second")
	equal(t, "the variable", s.sh(t, "printf %s $A"), "second")
	g.hasRecorded(t, recordLine{Event: "gateway", Op: "reload", Client: "operator"})

	writeFile(t, g.config, edited+"polcy: {}\n")
	refused := finish(t, g.command(t, "reload"))
	equal(t, "the exit code", refused.code, 1)
	contains(t, "the refusal", refused.stderr, "did you mean policy?", "the old one stays in force")
	g.request(t, "admin", "POST", "/v1/reload", nil).refused(t, http.StatusBadRequest, "polcy")
}

func TestCommandsWorkWithABrokenConfiguration(t *testing.T) {
	s := start(t, onLocal(t))
	g := s.gateway
	good := g.read("sandgate.yaml")
	for _, text := range []string{"\t{[ not YAML", "", strings.Replace(good, "state_dir", "stat_dir", 1), good + "polcy: {}\n"} {
		writeFile(t, g.config, text)
		contains(t, "unlock", g.cli(t, "unlock", s.name), "is unlocked")
		contains(t, "lock", g.cli(t, "lock", s.name), "is locked")
		contains(t, "status", g.cli(t, "status"), s.name)
		equal(t, "exec", g.cli(t, "exec", s.name, "--", "echo", "hi"), "hi\n")
	}
	contains(t, "audit", g.cli(t, "audit"), "unlock")
	doctor := finish(t, g.command(t, "doctor"))
	equal(t, "doctor's exit code", doctor.code, 1)
	contains(t, "doctor", doctor.stdout, "polcy", "it answers")

	fromAnotherHome := g.command(t, "lock", s.name)
	fromAnotherHome.Env = append(fromAnotherHome.Env, "HOME="+t.TempDir())
	contains(t, "lock", finish(t, fromAnotherHome).stdout, "is locked")
}

func TestEmptyValuesLoosenNothing(t *testing.T) {
	s := start(t, onLocal(t))
	g := s.gateway
	put := func(body string) reply {
		return g.request(t, "operator", "PUT", s.route("lock"), strings.NewReader(body))
	}
	for _, args := range [][]string{{"unlock", s.name, "--for", ""}, {"unlock", s.name, "--client", ""}, {"unlock", s.name, "--config", ""}, {"audit", "--verify", "--anchor", ""}} {
		equal(t, fmt.Sprintf("the exit code of %q", args), finish(t, g.command(t, args[0], args[1:]...)).code, 2)
	}
	for _, flag := range []string{"--docker", "--ssh", "--workspace", "--user"} {
		// The missing policy keeps a gateway from starting, should the flag be accepted.
		contains(t, "serve", finish(t, sandgate(t, "serve", "--policy", "missing", flag, "")).stderr, flag+" is empty")
	}
	put(`{"state":"locked","for":""}`).ok(t)
	for _, span := range []string{`"for":""`, `"for":null`, `"For":""`, `"for":"5m","for":""`} {
		put(`{"state":"unlocked",`+span+`}`).refused(t, http.StatusBadRequest, "for must be a duration")
	}
	lacks(t, "status", g.cli(t, "status"), "unlocked")
}

func TestAnOpenDefaultBranchIsReported(t *testing.T) {
	const warning = "the default branch is not protected"
	s := start(t, onLocal(t), "policy: {protected_branches: [main]}")
	g := s.gateway
	doctor := func() string { return finish(t, g.command(t, "doctor")).stdout }
	s.sh(t, "git init -q -b trunk")
	contains(t, "doctor", doctor(), "default_branch", `"trunk"`)
	noError(t, os.MkdirAll(s.path(".git/refs/remotes/origin"), 0o755))
	writeFile(t, s.path(".git/refs/remotes/origin/HEAD"), "ref: refs/remotes/origin/live/eu\n")
	contains(t, "doctor", doctor(), `"live/eu"`)

	g.reload(t, "policy: {", "env: [A=1]\n    policy: {")
	s.sh(t, "true")
	contains(t, "the log", g.log(), warning, "branch=live/eu")
	lacks(t, "the log", g.reload(t, "[main]", "[refs/heads/live/*]"), warning)
	lacks(t, "doctor", doctor(), "default_branch")
	contains(t, "the log", g.reload(t, "live/*", "main"), warning)
}
