package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sandgate/sandgate/internal/rig"
)

const (
	reloadTaken   = `msg="configuration reloaded"`
	reloadRefused = "the old one stays in force"

	forbidProgram = `@id("no_%s") forbid (principal, action == Action::"shell:spawn", resource) when { context.program == %[1]q };`
	// whichRunner prints what differs from one runner to the next.
	whichRunner = "cut -d' ' -f1,22 /proc/$PPID/stat"
)

// hangUp edits the configuration, sends SIGHUP, and returns what was logged up to the outcome.
func (g *gateway) hangUp(t testing.TB, oldNew ...string) (logged string) {
	t.Helper()
	writeFile(t, g.config, strings.NewReplacer(oldNew...).Replace(g.read("sandgate.yaml")))
	from := len(g.log())
	noError(t, g.cmd.Process.Signal(syscall.SIGHUP))
	eventually(t, "the reload is logged", func() bool {
		logged = g.log()[from:]
		return strings.Contains(logged, reloadTaken) || strings.Contains(logged, reloadRefused)
	})
	return logged
}

func (g *gateway) reload(t testing.TB, oldNew ...string) string {
	t.Helper()
	logged := g.hangUp(t, oldNew...)
	if !strings.Contains(logged, reloadTaken) {
		t.Fatalf("the reload failed: %s", logged)
	}
	return logged
}

// withTeamPolicy returns a policy file that forbids whoami, and the setting that uses it.
func withTeamPolicy(t testing.TB) (file, setting string) {
	file = writeFile(t, rig.Dir(t)+"/team.cedar", fmt.Sprintf(forbidProgram, "whoami"))
	return file, fmt.Sprintf("policy: {locked: [merge-locked, %q], unlocked: [merge-unlocked, %[1]q]}", file)
}

// followsPolicy changes file under a job, a session and an unlock, which must all last.
func (s *sandbox) followsPolicy(t *testing.T, file string) {
	g := s.gateway
	s.put(t, "later.sh", "until test -e go; do sleep 0.02; done; /usr/bin/env uname 2>&1; /usr/bin/env whoami >/dev/null; echo whoami=$?")
	job := s.call(t, "sandbox_bash", input{"command": "sh later.sh >out; touch done; sleep 300", "background": true}).job(t).Job
	s.call(t, "sandbox_bash", input{"command": "export KEPT=yes", "session": "main"}).ok(t)
	g.cli(t, "unlock", s.name, "--for", "1h")
	runner := s.sh(t, whichRunner)

	writeFile(t, file, fmt.Sprintf(forbidProgram, "uname"))
	g.reload(t)
	s.bash(t, "uname").denied(t, "no_uname")
	s.await(t, "touch go; test -e done")
	out := s.get(t, "out")
	contains(t, "what the running job saw", out, "Operation not permitted")
	lacks(t, "what the running job saw", out, "whoami=126")
	equal(t, "the runner", s.sh(t, whichRunner), runner)
	equal(t, "whether the job runs", s.call(t, jobOutput, input{"job": job, "wait": 0}).job(t).Running, true)
	equal(t, "the session", s.call(t, "sandbox_bash", input{"command": "echo $KEPT", "session": "main"}).ok(t).Output, "yes\n")
	equal(t, "the lock", s.status(t).Lock.State, "unlocked")
}

func TestReloadChangesRulesUnderRunningWork(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"docker": onDocker, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, setting := withTeamPolicy(t)
			start(t, k(t), setting).followsPolicy(t, file)
		})
	}
}

func TestReloadReachesAMadeSandbox(t *testing.T) {
	t.Parallel()
	file, setting := withTeamPolicy(t)
	g := serve(t, onDemand(t, rig.Tools, setting, "env: [A=old]", "stop_after: 1h"))
	g.createAs(t, "agent", "task").ok(t)
	s := &sandbox{name: "task", dir: "/workspace", gateway: g}
	s.followsPolicy(t, file)

	g.cli(t, "lock", s.name)
	g.reload(t, "A=old]", "A=new], lock: unlocked")
	equal(t, "the variable", s.sh(t, "test -e done && echo $A"), "new\n")
	equal(t, "the lock", s.status(t).Lock.State, "locked")

	g.reload(t, "small", "tiny")
	s.bash(t, "true").refused(t, http.StatusBadGateway, "has left the configuration")
	g.reload(t, "tiny", "small")
	s.sh(t, "test -e done")
	g.cli(t, "sandbox", "rm", s.name)
	equal(t, "what is left on the engine", g.onEngine(t), "")
}

func TestReloadReachesARegisteredSandbox(t *testing.T) {
	t.Parallel()
	file, setting := withTeamPolicy(t)
	first, s := onLocal(t), onDocker(t)
	first.name = "first"
	g := serve(t, setup{sandboxes: []*sandbox{first}, settings: []string{setting}})
	s.gateway, s.settings = g, append(s.settings, "clients: [agent]")
	var entries []input
	noError(t, yaml.Unmarshal([]byte(s.yaml()), &entries))
	g.request(t, "operator", "POST", "/v1/sandboxes", entries[0].reader(t)).ok(t)
	s.followsPolicy(t, file)
	contains(t, "the log", g.hangUp(t, "first", "box"), reloadRefused, "registered earlier")
	first.sh(t, "true")
}

func TestReloadReachesTheGate(t *testing.T) {
	t.Parallel()
	s := startGated(t, onLocal(t), "spawn_check: off", "policy: {protected_branches: [main]}")
	s.gateway.cli(t, "unlock", s.name)
	s.unseen(t, "git push -q origin HEAD:one").ok(t)
	runner := s.sh(t, whichRunner)
	s.gateway.reload(t, "[main]", "[main, two]")
	s.rejects(t, "git push origin HEAD:two", "forbid_git_push_main")
	s.gateway.reload(t, "acme/*", "acme/other")
	equal(t, "whether a fetch fails", s.unseen(t, "git fetch").ExitCode != 0, true)
	equal(t, "the runner", s.sh(t, whichRunner), runner)
}

func TestReloadIsAllOrNothing(t *testing.T) {
	t.Parallel()
	file, setting := withTeamPolicy(t)
	s := start(t, onLocal(t), setting)
	g := s.gateway
	runner, good := s.sh(t, "touch $TMPDIR/kept; "+whichRunner), g.read("sandgate.yaml")
	// Each bad file also has good changes, none of which may show.
	tempting := strings.NewReplacer("local: {}", "local: {}\n    env: [A=new]", "clients:", "clients:\n  - {name: extra, docker_socket: extra.sock}").Replace(good)
	for _, c := range []struct{ more, cause string }{
		{"limits: {max_job: 1}", "did you mean max_jobs"},
		{"\tlisten", "indent with spaces"},
		{"  - {name: other, working_dir: /tmp/x, docker: {container: c}, policy: {locked: [broken.cedar]}}", "broken.cedar:1"},
		{"forges: [{url: 'https://forge.invalid', token_env: NOT_SET, repositories: [a/b], sandboxes: [box]}]", "NOT_SET"},
	} {
		writeFile(t, g.dir+"/broken.cedar", "forbid (")
		writeFile(t, file, fmt.Sprintf(forbidProgram, "uname"))
		writeFile(t, g.config, tempting+c.more)
		contains(t, "the log", g.hangUp(t), "level=ERROR", reloadRefused, c.cause)
		equal(t, "the runner", s.sh(t, "uname >/dev/null && test -e $TMPDIR/kept && echo -n $A && "+whichRunner), runner)
		_, err := os.Stat(g.dir + "/extra.sock")
		equal(t, "whether the new socket is absent", os.IsNotExist(err), true)
	}
	writeFile(t, g.config, good)
	logged := g.reload(t, "127.0.0.1:0", "127.0.0.1:1", "./state", "./elsewhere")
	contains(t, "the log", logged, "takes a restart", "key=listen.http", "key=state_dir")
	s.bash(t, "uname").denied(t, "no_uname")
}

func TestReloadAddsReopensAndRemovesSandboxes(t *testing.T) {
	t.Parallel()
	s, other := start(t, onLocal(t), "env: [A=old]", "lock: locked"), onLocal(t)
	g := s.gateway
	other.name, other.gateway, other.settings = "other", g, append(other.settings, "lock: unlocked # at first")
	running := s.stream(t, input{"command": "echo up; sleep 300"})
	g.reload(t, "A=old", "A=new", "lock: locked", "lock: unlocked", "[box]", "[box, other]", "\nsandboxes:\n", "\nsandboxes:\n"+other.yaml())
	_, _, last := running.rest(t)
	contains(t, "the error", last.Error, "outcome is unknown")
	equal(t, "the variable", s.sh(t, "echo $A"), "new\n")
	equal(t, "the lock", s.status(t).Lock.State, "locked")
	equal(t, "the new sandbox's lock", other.status(t).Lock.State, "unlocked")

	g.reload(t, "unlocked # at first", "locked")
	other.bash(t, "git push origin topic").denied(t, "forbid_git_push")
	g.reload(t, "[box, other]", "[box]", strings.Replace(other.yaml(), "unlocked # at first", "locked", 1), "")
	other.bash(t, "true").refused(t, http.StatusNotFound)
}

func TestReopeningEndsSessionsAloudAndKeepsMasking(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "env: [A=old]", "secret_env: [API_KEY]")
	inSession := func(script string) reply {
		return s.call(t, "sandbox_bash", input{"command": script, "session": "main"})
	}
	inSession("export API_KEY=swordfish; echo $API_KEY >key; mkdir build; cd build").ok(t)

	s.gateway.reload(t, "A=old", "A=new")
	inSession("rm -f key").refused(t, http.StatusConflict, "nothing ran", "settings changed")
	equal(t, "the file", inSession("cat key").ok(t).Output, "***\n")

	s.gateway.reload(t, "[API_KEY]", "[]")
	equal(t, "the file once nothing is secret", s.sh(t, "cat key"), "swordfish\n")
}

func TestReloadShutsOutARemovedClient(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	w := serveWays(t, s)
	g := s.gateway
	kept := func(remote string) outcome {
		cmd := w.sshDoor.ssh(t, remote)
		cmd.Args = append([]string{cmd.Args[0], "-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-S", w.sshDoor.bin + "/mux"}, cmd.Args[1:]...)
		return finish(t, cmd)
	}
	equal(t, "the first exit code", kept("true").code, 0)
	sleeper := "mkfifo alive; exec sleep 300 3<>alive"
	s.call(t, "sandbox_bash", input{"command": sleeper, "background": true}).job(t)
	running := s.stream(t, input{"command": "echo up; sleep 300"})

	// heir takes over the socket, and reaches nothing.
	var key string
	for line := range strings.Lines(g.read("sandgate.yaml")) {
		if strings.Contains(line, "ssh_keys") {
			key = line
		}
	}
	g.reload(t, "name: agent", "name: heir", "    sandboxes: [box]\n", "", key, "")
	_, _, last := running.rest(t)
	contains(t, "the running call's error", last.Error, "client agent was removed")
	s.bash(t, "true").refused(t, http.StatusUnauthorized)
	g.request(t, "agent", "POST", "/mcp", input{}.reader(t)).refused(t, http.StatusUnauthorized)
	sshEnded(t, kept("echo ran"), 125, "no client has the key")
	contains(t, "the Docker door", w.dockerDoor.feed(t, "", "true").stderr, "No such container")
	eventually(t, "the job has ended", func() bool {
		f, err := os.OpenFile(s.path("alive"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err != nil || f.Close() != nil
	})

	g.reload(t, "name: heir", "name: heir\n    sandboxes: [box]", "agent.sock", "moved.sock")
	equal(t, "whether the old socket fails", w.dockerDoor.feed(t, "", "true").code != 0, true)
	w.dockerDoor.env[2] = strings.Replace(w.dockerDoor.env[2], "agent.sock", "moved.sock", 1)
	equal(t, "the new socket", w.dockerDoor.feed(t, "", "echo", "ran").stdout, "ran\n")
}

func TestReloadKeepsCredentialsFromLocalSandboxes(t *testing.T) {
	t.Parallel()
	shown, apart, s := rig.Dir(t), rig.Dir(t), onLocal(t)
	s.settings = []string{fmt.Sprintf("local: {readable: [%q]}", shown)}
	g := start(t, s).gateway
	sshd := rig.NewSSHD(t)
	key, err := os.ReadFile(sshd.IdentityFile)
	noError(t, err)
	register := func(dir string) reply {
		return g.request(t, "operator", "POST", "/v1/sandboxes", input{"name": "host", "working_dir": "/tmp", "ssh": input{
			"host": sshd.User.Name + "@127.0.0.1", "port": sshd.Port, "identity_file": writeFile(t, dir+"/key", string(key)),
			"known_hosts_file": apart + "/known_hosts", "config_file": writeFile(t, apart+"/config", ""),
		}}.reader(t))
	}
	register(shown).refused(t, http.StatusBadRequest, "the local sandbox box can read")
	register(apart).ok(t)

	token := writeFile(t, shown+"/token", "a-token-for-the-guest")
	s.sh(t, "cat "+token)
	g.reload(t, "clients:", fmt.Sprintf("clients:\n  - {name: guest, token_file: %q}", token))
	equal(t, "reading the token", s.bash(t, "test -r "+token).ExitCode, 1)
	writeFile(t, apart+"/plain", "")
	g.reload(t, "readable: [", fmt.Sprintf("readable: [%q, ", apart))
	s.sh(t, "test -r "+apart+"/plain")
	equal(t, "reading the registered key", s.bash(t, "test -r "+apart+"/key").ExitCode, 1)
}
