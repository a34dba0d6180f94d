package sshapi

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

const (
	exitBrokenPipe = 128 + 13
	maxEnvBytes    = 1 << 20
	// maxSignals bounds the signals that are queued for a command that has not started.
	maxSignals = 16
)

// A session is one channel, which runs one command.
type session struct {
	channel ssh.Channel
	stdout  output
	signals chan string
	// sftp is set if the client asked for that subsystem in place of a command.
	sftp bool

	// These change only until the command starts.
	env      map[string]string
	envBytes int
	terminal *gateway.Terminal
	// shell is set if the client asked for a shell, and gave no command.
	shell bool
}

// serveSession returns once the channel has closed and its command has ended.
func (s *Server) serveSession(conn *ssh.ServerConn, newChannel ssh.NewChannel) {
	channel, requests, err := newChannel.Accept()
	if err != nil {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, kill := context.WithCancel(s.commands)
	defer kill()
	n := &session{channel: channel, stdout: output{channel: channel, kill: kill}, signals: make(chan string, maxSignals), env: map[string]string{}}

	script, ok := n.awaitExec(requests)
	if !ok {
		return
	}
	running.Go(func() {
		access, err := s.access(conn)
		if err == nil && n.envBytes > maxEnvBytes {
			err = fmt.Errorf("the variables that the client sent are over %d bytes: send less, or use stdin", maxEnvBytes)
		}
		if err != nil {
			n.printError(err.Error())
			n.exit(fault.ExitFailed)
			return
		}
		n.exit(n.run(ctx, access, script))
	})
	for request := range requests {
		_ = request.Reply(n.handleRequest(request), nil)
	}
}

// awaitExec answers the requests that come before exec, and returns the command.
// ok is false if the channel closes first.
func (n *session) awaitExec(requests <-chan *ssh.Request) (script string, ok bool) {
	for request := range requests {
		granted := false
		switch request.Type {
		case "exec":
			var exec struct{ Command string }
			if ssh.Unmarshal(request.Payload, &exec) == nil {
				_ = request.Reply(true, nil)
				return exec.Command, true
			}
		case "env":
			granted = n.setEnv(request.Payload)
		case "pty-req":
			granted = n.requestTerminal(request.Payload)
		case "window-change":
			granted = n.resize(request.Payload)
		case "shell":
			n.shell = true
			_ = request.Reply(true, nil)
			return "", true
		case "subsystem":
			var subsystem struct{ Name string }
			if n.sftp = ssh.Unmarshal(request.Payload, &subsystem) == nil && subsystem.Name == "sftp"; n.sftp {
				_ = request.Reply(true, nil)
				return "", true
			}
			n.printRefusal("the only subsystem is sftp")
		}
		// Agent and X11 forwarding get no message. An ssh_config may ask for them on
		// every call, and the command's stderr must stay its own.
		_ = request.Reply(granted, nil)
	}
	return "", false
}

func (n *session) setEnv(payload []byte) bool {
	var variable struct{ Name, Value string }
	n.envBytes += len(payload)
	if n.envBytes > maxEnvBytes || ssh.Unmarshal(payload, &variable) != nil {
		return false
	}
	n.env[variable.Name] = variable.Value
	return true
}

// handleRequest acts on a signal, a new size or a closed stdout while the command runs, and reports
// whether it did. It never blocks, since that would stall the whole connection.
func (n *session) handleRequest(request *ssh.Request) bool {
	switch request.Type {
	case "eow@openssh.com":
		n.stdout.closed.Store(true)
		return true
	case "window-change":
		return n.resize(request.Payload)
	case "signal":
		var signal struct{ Name string }
		if ssh.Unmarshal(request.Payload, &signal) != nil {
			return false
		}
		select {
		case n.signals <- signal.Name:
			return true
		default:
		}
	}
	return false
}

func (n *session) run(ctx context.Context, access *gateway.Access, script string) int {
	serve := access.ExecOrCopy
	if n.sftp {
		serve = access.ServeSFTP
	}
	code := serve(ctx, gateway.Process{
		Script: script, Env: n.env, Signals: n.signals, Shell: n.shell, Terminal: n.terminal,
		Stdin: &input{channel: n.channel, kill: n.stdout.kill}, Stdout: &n.stdout, Stderr: errorOutput{n.channel.Stderr(), &n.stdout},
	})
	if n.stdout.broken.Load() {
		return exitBrokenPipe
	}
	return code
}

// exit sends the exit status and closes the channel, in that order: a client may disconnect as soon as it sees EOF.
func (n *session) exit(code int) {
	_, _ = n.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(code)}))
	_ = n.channel.CloseWrite()
	_ = n.channel.Close()
}

func (n *session) printError(text string) {
	_, _ = fmt.Fprintf(n.channel.Stderr(), "sandgate: %s\n", text)
}

// printRefusal prints why a request is about to be refused, and waits until the client has
// read that: OpenSSH exits as soon as it sees the refusal. The wait is bounded,
// since the client's answer may be queued behind requests that we have not read.
func (n *session) printRefusal(text string) {
	n.printError(text)
	answered := make(chan error, 1)
	go func() { answered <- roundTrip(n.channel) }()
	select {
	case <-answered:
	case <-time.After(messageTimeout):
	}
}

// roundTrip fails unless the client still has the channel open.
func roundTrip(channel ssh.Channel) error {
	_, err := channel.SendRequest(keepalive, true, nil)
	return err
}
