package e2e

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// A console is a person's terminal of 30 rows and 100 columns, with a client running on it.
type console struct {
	cmd         *exec.Cmd
	master, tty *os.File
	modes       *term.State // as they were before the client started
	output      chan string
	unread      string
}

func onConsole(t testing.TB, cmd *exec.Cmd) *console {
	t.Helper()
	master, tty, err := pty.Open()
	noError(t, err)
	c := &console{cmd: cmd, master: master, tty: tty, output: make(chan string, 1024)}
	c.resize(t, 30, 100)
	c.modes, err = term.GetState(int(tty.Fd()))
	noError(t, err)
	cmd.Env = append(slices.Clone(cmd.Env), "TERM=xterm")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	noError(t, cmd.Start())
	t.Cleanup(func() { _, _, _, _ = cmd.Process.Kill(), cmd.Wait(), tty.Close(), master.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			c.output <- string(buffer[:n])
		}
	}()
	return c
}

func (c *console) resize(t testing.TB, rows, columns uint16) {
	noError(t, pty.Setsize(c.tty, &pty.Winsize{Rows: rows, Cols: columns}))
}

func (c *console) press(t testing.TB, keys string) {
	_, err := io.WriteString(c.master, keys)
	noError(t, err)
}

// expect waits for text, and returns what was shown from the last expected text up to its end.
func (c *console) expect(t testing.TB, text string) string {
	t.Helper()
	for timeout := time.After(patience); ; {
		if before, after, found := strings.Cut(c.unread, text); found {
			c.unread = after
			return before + text
		}
		select {
		case more := <-c.output:
			c.unread += more
		case <-timeout:
			t.Fatalf("the terminal never showed %q, only %q", text, c.unread)
		}
	}
}

// awaitShell waits until the client has the terminal, and a shell answers.
func (c *console) awaitShell(t testing.TB) *console {
	t.Helper()
	eventually(t, "the terminal is in raw mode", func() bool { return !c.restored(t) })
	c.enter(t, `PS1=rea"dy> "`)
	return c
}

// enter types a line, and returns what is shown up to the next prompt.
func (c *console) enter(t testing.TB, line string) string {
	t.Helper()
	c.press(t, line+"\r")
	return c.expect(t, "ready> ")
}

func (c *console) restored(t testing.TB) bool {
	modes, err := term.GetState(int(c.tty.Fd()))
	noError(t, err)
	return *modes == *c.modes
}

// exits checks the client's exit code, and that it has left the terminal as it found it.
func (c *console) exits(t testing.TB, code int) {
	t.Helper()
	defer time.AfterFunc(patience, func() { _ = c.cmd.Process.Kill() }).Stop()
	_ = c.cmd.Wait()
	equal(t, "the exit code", c.cmd.ProcessState.ExitCode(), code)
	equal(t, "the terminal's modes are restored", c.restored(t), true)
}

// terminalClients returns each client's command line for script on a terminal, or for a shell if script is empty.
func (s *sandbox) terminalClients(t testing.TB, w ways, script string) map[string]*exec.Cmd {
	if script == "" {
		return map[string]*exec.Cmd{
			"ssh": w.sshDoor.ssh(t, ""), "docker": w.dockerDoor.docker(t, []string{"-it"}, "sh"), "http": s.gateway.command(t, "shell", s.name),
		}
	}
	ssh := w.sshDoor.ssh(t, script)
	ssh.Args = slices.Insert(ssh.Args, 1, "-t")
	return map[string]*exec.Cmd{
		"ssh": ssh, "docker": w.dockerDoor.docker(t, []string{"-it"}, "sh", "-c", script), "http": s.gateway.command(t, "exec", "-t", s.name, "-c", script),
	}
}
