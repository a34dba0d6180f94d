package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// A runSite is a directory to start sandgate run in, with the flags and variables that choose its sandbox.
type runSite struct {
	dir, state string
	flags, env []string
}

func localSite(t testing.TB) runSite {
	state := filepath.Join(rig.Dir(t), "state")
	return runSite{dir: rig.Dir(t), state: state, env: []string{"SANDGATE_STATE_DIR=" + state}}
}

func dockerSite(t testing.TB) runSite {
	s, d := localSite(t), engine(t)
	s.flags, s.env = []string{"--docker", d.Run(t, rig.Tools), "--working-dir", "/workspace"}, append(s.env, "DOCKER_HOST="+d.Host)
	return s
}

func kubernetesSite(t testing.TB) runSite {
	s, n := localSite(t), cluster.Shared(t, engine).Namespace(t)
	s.flags, s.env = []string{"--pod", n.Run(t, rig.Tools), "--working-dir", "/workspace"}, append(s.env, "KUBECONFIG="+n.Kubeconfig)
	return s
}

// sshSite gives the port in an ssh_config, by way of an ssh that reads that one.
func sshSite(t testing.TB) runSite {
	s, sshd, bin := localSite(t), rig.NewSSHD(t), rig.Dir(t)
	ssh, err := exec.LookPath("ssh")
	noError(t, err)
	config := writeFile(t, bin+"/config", fmt.Sprintf("Port %d\nUserKnownHostsFile %s/known_hosts\n", sshd.Port, bin))
	noError(t, os.Chmod(writeFile(t, bin+"/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, config)), 0o700))
	s.flags = []string{"--ssh", sshd.User.Name + "@127.0.0.1", "--identity-file", sshd.IdentityFile, "--working-dir", sshd.User.Home}
	s.env = append(s.env, "PATH="+bin+":"+os.Getenv("PATH"))
	return s
}

// forgeSite has a configuration file with a forge, and a clone of acme/app as its workspace.
func forgeSite(t testing.TB, settings string) (runSite, *rig.Forge) {
	s, forge := localSite(t), rig.NewForge(t)
	forge.Create(t, gatedApp)
	s.env = append(s.env, "FORGE_TOKEN="+forge.Token)
	s.flags = []string{"--config", writeFile(t, filepath.Join(rig.Dir(t), "sandgate.yaml"), fmt.Sprintf(`listen: {http: "127.0.0.1:0"}
forges: [{url: %q, ca_file: %q, token_env: FORGE_TOKEN, repositories: [acme/*], sandboxes: [box]}]
sandboxes: [{name: box, working_dir: %q, local: {}, %s}]
`, forge.URL, forge.CAFile, s.dir, settings))}
	equal(t, "the clone", finish(t, s.run(t, "git", "clone", "-q", forge.URL+"/acme/app.git", ".")), outcome{})
	return s, forge
}

func atEverySite(t *testing.T, test func(*testing.T, runSite)) {
	t.Parallel()
	for name, site := range map[string]func(testing.TB) runSite{"local": localSite, "docker": dockerSite, "kubernetes": kubernetesSite, "ssh": sshSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, site(t))
		})
	}
}

func (s runSite) command(t testing.TB, args ...string) *exec.Cmd {
	cmd := sandgate(t, args...)
	cmd.Dir, cmd.Env = s.dir, append(cmd.Env, s.env...)
	return cmd
}

func (s runSite) run(t testing.TB, argv ...string) *exec.Cmd {
	return s.command(t, slices.Concat([]string{"run"}, s.flags, []string{"--"}, argv)...)
}

// begin starts a script, and returns once that has printed a line. end waits for the rest.
func (s runSite) begin(t testing.TB, script string) (cmd *exec.Cmd, end func() outcome) {
	t.Helper()
	cmd = s.run(t, "sh", "-c", script)
	var stdout, stderr strings.Builder
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	noError(t, err)
	noError(t, cmd.Start())
	lines := bufio.NewReader(pipe)
	end = func() outcome {
		_, _ = lines.WriteTo(&stdout)
		_ = cmd.Wait()
		return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatalf("the script did not start: %+v", end())
	}
	return cmd, end
}

func TestRunOnPipes(t *testing.T) {
	atEverySite(t, func(t *testing.T, s runSite) {
		odd := []string{"git push origin main", "$(", "'\n", "", "--help", strings.Repeat("x y ", 30_000)}
		cmd := s.run(t, append([]string{"sh", "-c", `cat; printf '[%s]' "$TERM" "$COLORTERM" "$LANG" "$PRIVATE" "$@"; echo oops >&2; exit 7`, "sh"}, odd...)...)
		input := strings.Repeat("\x00\xffdata\r\n", 200_000)
		cmd.Stdin, cmd.Env = strings.NewReader(input), append(cmd.Env, "TERM=vt100", "COLORTERM=truecolor", "LANG=C.UTF-8", "PRIVATE=key")
		equal(t, "the outcome", finish(t, cmd), outcome{input + "[vt100][truecolor][C.UTF-8][][" + strings.Join(odd, "][") + "]", "oops\n", 7})

		out := finish(t, s.run(t, "no-such-agent"))
		equal(t, "the exit code of a missing program", out.code, 127)
		contains(t, "the error", out.stderr, "sandgate: no-such-agent: no such program in the sandbox")

		out = finish(t, s.run(t, "git", "push", "origin", "main"))
		equal(t, "the exit code of a denied program", out.code, 126)
		contains(t, "the summary", out.stderr, "denied by forbid_git_push: git push origin main\n")

		// An agent captures the output of its tools, and must find the reason there each time.
		out = finish(t, s.run(t, "sh", "-c", `for b in a a b "$(printf '\033]0;c\007')"; do echo "[$(git merge "$b" 2>&1)]"; done`))
		equal(t, "the reasons that the program read", strings.Count(out.stdout, "[sandgate: denied by forbid_git_merge"), 4)
		equal(t, "the exit code after denials", out.code, 0)
		contains(t, "the summary", out.stderr, "denied by forbid_git_merge: git merge a (2 times)\n", "git merge b\n", `]0;c`)
		equal(t, "the summary's lines", strings.Count(out.stderr, "\n"), 3)
		lacks(t, "the summary", out.stderr, "\x1b")
	})
}

func TestRunLeavesNoProcess(t *testing.T) {
	atEverySite(t, func(t *testing.T, s runSite) {
		sleeper := newSleeper()
		daemon := "setsid env -i " + sleeper.script() + " >/dev/null 2>&1 </dev/null & "
		for signal, code := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 3, syscall.SIGINT: 4} {
			cmd, end := s.begin(t, "trap 'exit 3' TERM; trap 'exit 4' INT; "+daemon+sleeper.script()+" & echo ready; wait")
			sleeper.awaitCount(t, 2)
			noError(t, cmd.Process.Signal(signal))
			equal(t, "the exit code when "+signal.String(), end().code, code)
			sleeper.awaitCount(t, 0)
		}
	})
}

func TestRunOnATerminal(t *testing.T) {
	atEverySite(t, func(t *testing.T, s runSite) {
		c := onConsole(t, s.run(t, "sh"))
		c.expect(t, "run `sandgate console")
		c.awaitShell(t)
		contains(t, "the size and type", c.enter(t, "stty size; echo $TERM"), "30 100", "xterm")
		c.resize(t, 41, 133)
		eventually(t, "the size follows", func() bool { return strings.Contains(c.enter(t, "stty size"), "41 133") })
		sleeper := newSleeper()
		c.press(t, sleeper.script()+"\r")
		sleeper.awaitCount(t, 1)
		c.press(t, "\x03")
		c.expect(t, "ready> ")
		contains(t, "a denial", c.enter(t, "git merge x"), "denied by forbid_git_merge")
		c.press(t, "exit 9\r")
		c.expect(t, "sandgate: denied by forbid_git_merge: git merge x\r\n")
		c.exits(t, 9)
	})
}

func TestRunEndsAProgramThatIgnoresSignals(t *testing.T) {
	t.Parallel()
	sleeper := newSleeper()
	c := onConsole(t, localSite(t).run(t, "sh", "-c", `trap '' TERM HUP; printf '\033[?25l'; `+sleeper.script()))
	sleeper.awaitCount(t, 1)
	noError(t, c.cmd.Process.Signal(syscall.SIGTERM))
	c.expect(t, "\x1b[?25h")
	c.exits(t, 128+int(syscall.SIGTERM))
	equal(t, "the processes left", len(sleeper.processes()), 0)
}

func TestRunResumesAProgramThatSuspendsItself(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"\x1a", "\x1b[122;5u"} {
		// The shell in between stands for an agent's launcher, which does not stop with it.
		script := fmt.Sprintf(`stty raw -echo; echo ready; head -c %d >/dev/null; sh -c 'echo stopping; kill -STOP $$'; exit 6`, len(key))
		c := onConsole(t, localSite(t).run(t, "sh", "-c", script))
		c.expect(t, "ready")
		c.press(t, key)
		c.expect(t, "stopping")
		again := time.AfterFunc(3*time.Second, func() { c.press(t, " ") }) // For a machine so slow that it stopped late.
		c.exits(t, 6)
		again.Stop()
	}
}

func TestRunLetsAStoppedProgramHandleASignal(t *testing.T) {
	t.Parallel()
	cmd, end := localSite(t).begin(t, `trap 'exit 3' TERM; sh -c 'kill -STOP $PPID; echo stopped'; sleep 600`)
	noError(t, cmd.Process.Signal(syscall.SIGTERM))
	equal(t, "the exit code", end().code, 3)
}

func TestRunKeepsTheUsersTerminalAndTokens(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	c := onConsole(t, s.run(t, "sh")).awaitShell(t)
	tokens, _ := filepath.Glob(s.state + "/runs/*/tokens/operator")
	if len(tokens) != 1 {
		t.Fatalf("the operator's tokens are %q, want one", tokens)
	}
	token, err := os.ReadFile(tokens[0])
	noError(t, err)
	lacks(t, "the screen", c.enter(t, "cat "+tokens[0]+"; env"), strings.TrimSpace(string(token)))
	c.enter(t, "stty rows 7; stty rows 7 <"+c.tty.Name())
	size := exec.Command("stty", "size")
	size.Stdin = c.tty
	equal(t, "the size of the user's terminal", finish(t, size).stdout, "30 100\n")
	c.press(t, "exit 0\r")
	c.exits(t, 0)
	log, err := os.ReadFile(filepath.Join(filepath.Dir(tokens[0]), "../run.log"))
	noError(t, err)
	contains(t, "the log", string(log), "msg=ready")
}

func TestRunStopsWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	cmd := localSite(t).run(t, "yes")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `{ "$@"; echo $? >&2; } | head -n 1`, "sh"}, cmd.Args...)
	equal(t, "the outcome", finish(t, cmd), outcome{"y\n", "141\n", 0})
}

func TestRunNamesTheFlagForARefusedHost(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("curl", "curl"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "reached") }))
	defer server.Close()
	s, host := localSite(t), server.Listener.Addr().String()
	fetch := []string{"curl", "-s", "--noproxy", "", server.URL}
	out := finish(t, s.run(t, fetch...))
	lacks(t, "the reply", out.stdout, "reached")
	contains(t, "the summary", out.stderr, "add --allow-host "+host+"\n")
	s.flags = []string{"--allow-host", host}
	equal(t, "the outcome with that flag", finish(t, s.run(t, fetch...)), outcome{stdout: "reached"})
}

func TestRunSumsUpPushes(t *testing.T) {
	t.Parallel()
	s, forge := forgeSite(t, "lock: unlocked, max_timeout: 1ms")
	hook := filepath.Join(forge.Dir(gatedApp), "hooks", "update")
	noError(t, os.MkdirAll(filepath.Dir(hook), 0o755))
	noError(t, os.Chmod(writeFile(t, hook, "#!/bin/sh\n[ $1 != refs/heads/unwanted ]\n"), 0o755))
	s.dir = filepath.Join(s.dir, "sub")
	noError(t, os.Mkdir(s.dir, 0o755))
	out := finish(t, s.run(t, "sh", "-c", `exec 2>/dev/null; pwd; git commit -q --allow-empty -m Work
		git push -q origin HEAD:topic HEAD:unwanted; git push -q origin HEAD:main; exit 0`))
	equal(t, "the directory", out.stdout, s.dir+"\n")
	contains(t, "the summary", out.stderr, "sandgate: pushed topic to acme/app\n", "rejected the push of unwanted to acme/app\n", "denied by forbid_git_push_main")
	equal(t, "the summary's lines", strings.Count(out.stderr, "\n"), 3)
	contains(t, "the forge's branches", forge.Refs(t, gatedApp), "topic")
}

func TestRunHoldsForApproval(t *testing.T) {
	t.Parallel()
	s, forge := forgeSite(t, askForPush)
	_, end := s.begin(t, "git commit -q --allow-empty -m Work; echo ready; git push -q origin HEAD:yes; git push -q origin HEAD:no; exit 5")
	g := &gateway{config: s.flags[1], env: s.env}
	for _, answer := range []string{"approve", "deny"} {
		var id string
		eventually(t, "a push is held", func() bool {
			_, rest, _ := strings.Cut(g.cli(t, "approvals", "--json"), `"id":`)
			id, _, _ = strings.Cut(strings.TrimLeft(rest, ` "`), `"`)
			return id != ""
		})
		g.cli(t, answer, id)
	}
	out := end()
	equal(t, "the exit code", out.code, 5)
	contains(t, "the summary", out.stderr, "sandgate: pushed yes to acme/app\n", ": a push of no to acme/app\n")
	lacks(t, "the forge's branches", forge.Refs(t, gatedApp), "no=")
}

func TestRunChecksTheCommandLineWithoutASpawnCheck(t *testing.T) {
	t.Parallel()
	s, _ := forgeSite(t, `spawn_check: "off"`)
	out := finish(t, s.run(t, "sh", "-c", "echo ran; git merge x"))
	equal(t, "the exit code", out.code, 126)
	equal(t, "the output", out.stdout, "")
	contains(t, "the error", out.stderr, "denied by forbid_git_merge")
}

func TestRunsDoNotShareAConfigurationFile(t *testing.T) {
	t.Parallel()
	s, _ := forgeSite(t, "")
	cmd, end := s.begin(t, "echo ready; sleep 600")
	contains(t, "the error", finish(t, s.run(t, "true")).stderr, "in use by another sandgate run", "state_dir")
	noError(t, cmd.Process.Signal(syscall.SIGTERM))
	end()
}

func TestRunRefusesBadInput(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	for want, args := range map[string][]string{
		"name a program":      {"run", "--"},
		"is not UTF-8":        {"run", "echo", "\xff"},
		"no sandbox is named": {"run", "--sandbox", "other", "true"},
		"unknown flag":        {"run", "--bogus", "true"},
		"--policy":            {"run", "--policy", "missing", "true"},
	} {
		out := finish(t, s.command(t, args...))
		equal(t, "the exit code for "+want, out.code, 125)
		contains(t, "the error", out.stderr, want)
	}
}
