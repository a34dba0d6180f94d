package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestTerminalsAtEveryDoor(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"docker": onDocker, "busybox": onBusybox, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := k(t)
			w := serveWays(t, s)
			s.sh(t, "true")
			for door, cmd := range s.terminalClients(t, w, "") {
				t.Log("at the door", door)
				c := onConsole(t, cmd).awaitShell(t)
				contains(t, "the terminal", c.enter(t, `test -t 0 && test -t 2 && echo "$TERM,$GIT_EDITOR," >/dev/tty`), "xterm,,\r\n")
				awaitSize := func(size string) {
					eventually(t, "the size is "+size, func() bool { return strings.Contains(c.enter(t, "$(command -v busybox) stty size"), size) })
				}
				awaitSize("30 100")
				c.resize(t, 41, 133)
				awaitSize("41 133")
				c.press(t, `echo dra""wn`+"\r") // A shell may have drawn its prompt again for the new size.
				c.expect(t, "drawn\r\n")
				c.expect(t, "ready> ")

				sleeper := newSleeper()
				c.press(t, sleeper.script()+"\r")
				sleeper.awaitCount(t, 1)
				c.press(t, "\x1a")
				contains(t, "after Ctrl-Z", c.expect(t, "ready> "), "Stopped")
				c.enter(t, "kill -9 %1; wait")
				c.press(t, `sh -c 'echo sta""rted; exec cat'`+"\r")
				c.expect(t, "started")
				c.press(t, "\x03")
				c.expect(t, "ready> ")
				contains(t, "after Ctrl-C", c.enter(t, "echo code=$?"), "code=130")
				c.press(t, "exit 7\r")
				c.exits(t, 7)
			}
			for _, cmd := range s.terminalClients(t, w, "test -t 1 && seq 5000; exit 3") {
				c := onConsole(t, cmd)
				c.expect(t, "\r\n4999\r\n5000\r\n")
				c.exits(t, 3)
			}
		})
	}
}

func TestTerminalIsCheckedAndRecorded(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	w := serveWays(t, s, spawnOn, "env: [GIVEN=from-the-settings]", "secret_env: [GIVEN]")
	s.seedRepository(t)
	for door, cmd := range s.terminalClients(t, w, "") {
		c := onConsole(t, cmd).awaitShell(t)
		for range 2 {
			c.press(t, "git push origin HEAD:refs/heads/new\r")
			c.expect(t, "sandgate: denied by forbid_git_push")
			c.expect(t, "\r\nDenied: git push origin HEAD:refs/heads/new\r\n")
			c.expect(t, "ready> ")
		}
		contains(t, "the terminals in sight", c.enter(t, "echo /dev/pts/*"), "/dev/pts/0 /dev/pts/ptmx\r\n")
		contains(t, "the output", c.enter(t, `echo "[$GIVEN]" NPM_TOKEN=typed-here`), "[from-the-settings]")
		c.press(t, "exit\r")
		c.exits(t, 0)

		calls := s.gateway.recordLines(t, recordLine{Event: "call", Door: door})
		cast := s.gateway.read("state/" + calls[len(calls)-1].Recording)
		contains(t, "the recording", cast, `{"version":2,`, "[***] NPM_TOKEN=***", "denied by forbid_git_push")
		lacks(t, "the recording", cast, "typed-here")
	}
	lacks(t, "the remote's branches", s.remoteRefs(t), "new")

	// With no terminal, a shell's input is a script, which is judged before any of it runs.
	equal(t, "a script for ssh's shell", w.sshDoor.feed(t, "echo hi; exit 4"), outcome{stdout: "hi\n", code: 4})
	equal(t, "a denied script", w.sshDoor.feed(t, "echo hi; git push").code, 126)
	s.call(t, "sandbox_bash", input{"command": "true", "terminal": input{}}).refused(t, 400, "application/x-ndjson")
	contains(t, "shell with no terminal", finish(t, s.gateway.command(t, "shell", s.name)).stderr, "stdin is not a terminal")
}

func TestReadOnlyDeniesAnInteractiveShell(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	w := serveWays(t, s, "policy: {locked: [read-only]}")
	for _, script := range []string{"", `read line; eval "$line"`, `eval "$(cat)"`, "sh -sc true"} {
		for _, cmd := range s.terminalClients(t, w, script) {
			c := onConsole(t, cmd)
			c.expect(t, "sandgate: denied by ")
			c.expect(t, "\r\nDenied: ")
			c.exits(t, 126)
		}
	}
	c := onConsole(t, s.terminalClients(t, w, `tty; echo "pager=$GIT_PAGER"`)["ssh"])
	contains(t, "a command that only reads", c.expect(t, "pager=cat"), "/dev/pts/")
	c.exits(t, 0)
}

func TestTerminalEnds(t *testing.T) {
	t.Parallel()
	t.Run("at max_timeout", func(t *testing.T) {
		t.Parallel()
		s := start(t, onLocal(t), "max_timeout: 200ms")
		c := onConsole(t, s.gateway.command(t, "shell", s.name))
		c.expect(t, "that is the sandbox's max_timeout\r\n")
		c.exits(t, 124)
	})
	t.Run("with its client or its gateway", func(t *testing.T) {
		t.Parallel()
		s := start(t, onLocal(t))
		for _, end := range []func(*console){
			func(c *console) { noError(t, c.cmd.Process.Signal(syscall.SIGTERM)) },
			func(*console) { s.gateway.stop(t, syscall.SIGKILL) },
		} {
			c, sleeper := onConsole(t, s.gateway.command(t, "shell", s.name)).awaitShell(t), newSleeper()
			c.enter(t, sleeper.script()+" &")
			sleeper.awaitCount(t, 1)
			end(c)
			c.exits(t, 125)
			sleeper.awaitCount(t, 0)
		}
	})
}

// BenchmarkKeyEcho compares the time from a key to its echo, through the SSH door and with ssh -t straight to the host.
func BenchmarkKeyEcho(b *testing.B) {
	s := onSSH(b)
	w := serveWays(b, s, spawnOn)
	echo := func(by way) func() {
		c := onConsole(b, by.ssh(b, "")).awaitShell(b)
		c.press(b, `echo sta""rted; cat`+"\r")
		c.expect(b, "started")
		keys := 0
		return func() {
			if keys++; keys%50 == 0 {
				c.press(b, "\x15") // Erase the line, whose length is limited.
			}
			c.press(b, "x")
			c.expect(b, "x")
		}
	}
	ms := inTurns(b, 10, rival{50, echo(w.direct)}, rival{50, echo(w.sshDoor)})
	b.ReportMetric(ms[0], "direct-ms")
	b.ReportMetric(ms[1], "gateway-ms")
	b.ReportMetric(ms[1]/ms[0], "times-direct")
}
