package ssh

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/tail"
)

// readyLine is printed by the login shell, to show that ssh got through.
const readyLine = "sandgate-shell-ready"

// A systemStream is a stream through the system's ssh.
type systemStream struct {
	stdin, stdout *os.File
	output        *bufio.Reader // of stdout
	stderr        *tail.Buffer
	kill          context.CancelFunc
	exited        chan struct{}
	exitCode      int // set before exited is closed
}

// sshCommand prepares ssh with no terminal and no other way to prompt.
// When ctx ends it is killed, along with any proxy that it started.
func sshCommand(ctx context.Context, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// systemArgs returns the arguments that take ssh to r, with flags among them.
func (r *route) systemArgs(flags ...string) []string {
	if r.via != nil {
		// With ProxyJump, ssh would hand none of our options to the jump host.
		words := append([]string{r.via.program}, r.via.systemArgs("-W", r.address)...)
		for i, word := range words {
			words[i] = "'" + strings.NewReplacer("'", `'\''`, "%", "%%").Replace(word) + "'"
		}
		flags = append(flags, "-o", "ProxyCommand="+strings.Join(words, " "))
	}
	timeout := "ConnectTimeout=" + strconv.Itoa(int(r.connectTimeout.Seconds()))
	return slices.Concat(flags, r.args, []string{"-o", timeout, "--", r.alias})
}

func startSystemSSH(ctx context.Context, r *route, reason needsSystemSSH, stderr io.Writer) (backends.Stream, error) {
	if r.program == "" {
		return nil, fmt.Errorf("%w: install the OpenSSH client", reason)
	}
	if r.checkHostKey && r.knownHostsFile != "" {
		// ssh makes no directory but ~/.ssh, and would go on without recording the key.
		if err := os.MkdirAll(filepath.Dir(r.knownHostsFile), 0o700); err != nil {
			return nil, fmt.Errorf("cannot record host keys: set known_hosts_file to a writable file: %w", err)
		}
	}
	p, err := startProcess(r.program, append(r.systemArgs("-T"), "echo "+readyLine+"; "+shellCommand), stderr)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", r.program, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = p.Close() })
	err = p.awaitShell()
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		p.awaitExit()
		_ = p.Close()
		return nil, fmt.Errorf("ssh, used for %s, could not start sh: %s", string(reason), p.stderr)
	}
	return p, nil
}

func startProcess(program string, args []string, stderr io.Writer) (*systemStream, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childIn.Close() }()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer func() { _ = childOut.Close() }()

	life, kill := context.WithCancel(context.Background())
	p := &systemStream{
		stdin: stdin, stdout: stdout, output: bufio.NewReader(stdout),
		stderr: &tail.Buffer{Size: 2048}, kill: kill, exited: make(chan struct{}),
	}
	p.stderr.Forward(stderr)
	cmd := sshCommand(life, program, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, p.stderr
	if err := cmd.Start(); err != nil {
		kill()
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		_ = cmd.Wait()
		p.exitCode = cmd.ProcessState.ExitCode()
		close(p.exited)
	}()
	return p, nil
}

// awaitShell skips the output up to and including readyLine.
func (p *systemStream) awaitShell() error {
	for want, matched := readyLine+"\n", 0; matched < len(want); {
		c, err := p.output.ReadByte()
		switch {
		case err != nil:
			return err
		case c == want[matched]:
			matched++
		case c == want[0]:
			matched = 1
		default:
			matched = 0
		}
	}
	return nil
}

// awaitExit gives ssh a moment to end after its output has, and reports whether it did.
func (p *systemStream) awaitExit() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(2 * time.Second):
		return false
	}
}

func (p *systemStream) Read(b []byte) (int, error) {
	const sshFailed = 255
	n, err := p.output.Read(b)
	if errors.Is(err, io.EOF) && p.awaitExit() && p.exitCode == sshFailed {
		err = fmt.Errorf("the SSH connection was lost: %s", p.stderr)
	}
	return n, err
}

func (p *systemStream) Write(b []byte) (int, error) { return p.stdin.Write(b) }

func (p *systemStream) CloseWrite() error { return p.stdin.Close() }

func (p *systemStream) Close() error {
	_, _ = p.stdin.Close(), p.stdout.Close() // either may be closed already
	p.kill()
	<-p.exited
	return nil
}
