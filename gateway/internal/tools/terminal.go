package tools

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// A Terminal asks for a pseudo-terminal as a command's stdin, stdout and stderr.
type Terminal struct {
	// Type is the value of TERM. The default is xterm.
	Type string
	// Size is the size at the start. The default is 24 rows of 80 columns.
	Size wire.WindowSize
	// Resizes may be nil.
	Resizes Resizes
}

// Resizes carries a terminal's changes of size to its command.
type Resizes chan wire.WindowSize

// NewResizes returns a channel that holds the latest size.
func NewResizes() Resizes { return make(Resizes, 1) }

// Send replaces any size that the command has yet to take. It does not wait.
func (r Resizes) Send(size wire.WindowSize) {
	for {
		select {
		case r <- size:
			return
		default:
		}
		select {
		case <-r:
		default:
		}
	}
}

// terminalInput is a Terminal in the input of sandbox_bash.
type terminalInput struct {
	Type string `json:"type,omitempty"`
	wire.WindowSize
}

var terminalType = regexp.MustCompile(`^[\w.+-]{0,64}$`)

func orDefaultSize(size wire.WindowSize) wire.WindowSize {
	return wire.WindowSize{Rows: cmp.Or(size.Rows, 24), Columns: cmp.Or(size.Columns, 80)}
}

// shellName returns the name by which the policy and the record know the sandbox's shell.
func shellName(c *call.Call) string {
	if name := c.Runner.Info.Shell; policy.IsShell(name) {
		return name
	}
	return "sh"
}

func (t *Terminal) check() error {
	if t != nil && !terminalType.MatchString(t.Type) {
		return fault.New(fault.BadInput, "%.80q is not a type of terminal: set TERM to a name such as xterm-256color", t.Type)
	}
	return nil
}

// needsStdinStream returns an error for what is of no use to a caller whose stdin does not stream.
func (cmd *command) needsStdinStream() error {
	if cmd.terminal != nil || cmd.shell {
		return fault.New(fault.BadInput, "terminal and shell need a request that streams its stdin: send it as application/x-ndjson")
	}
	return nil
}

// attachTerminal has run ask for the terminal, and sends all its output through screen, to the
// caller and to the recording. Call detach once the command has ended.
func (cmd *command) attachTerminal(c *call.Call, run *wire.Run, streams *link.Streams, screen *lineWriter) (detach func(), err error) {
	t := *cmd.terminal
	select {
	case t.Size = <-t.Resizes:
	default:
	}
	run.Terminal = &wire.Terminal{Type: cmp.Or(t.Type, "xterm"), Size: orDefaultSize(t.Size), Pagers: cmd.interactive}
	if cmd.recording == nil { // A command that is decided again keeps its recording.
		if cmd.recording, err = c.Sandbox.StartRecording(c.Entry.ID, *run.Terminal); err != nil {
			return nil, fault.New(fault.Internal, "nothing ran: the terminal cannot be recorded: %v", err)
		}
		c.Defer(func() {
			if err := cmd.recording.Close(); err != nil {
				c.Sandbox.Log.Warn("a terminal's recording is incomplete", "file", c.Entry.Recording, "error", err)
			}
		})
	}
	screen.w, screen.terminal = io.MultiWriter(c.Stdout, cmd.recording), true
	resizes, ended, stopped := NewResizes(), make(chan struct{}), make(chan struct{})
	streams.Stdout, streams.Resizes = screen, resizes
	go func() {
		defer close(stopped)
		for {
			select {
			case t.Size = <-t.Resizes:
				cmd.recording.Resize(orDefaultSize(t.Size))
				resizes.Send(orDefaultSize(t.Size))
			case <-ended:
				return
			}
		}
	}()
	return func() {
		close(ended)
		<-stopped
		cmd.terminal = &t
	}, nil
}

// forTerminal makes the gateway's own text fit for a terminal in raw mode: each line ends
// in CR LF, and a command that it quotes cannot move the cursor.
func forTerminal(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape.Text(line)
	}
	return strings.Join(lines, "\r\n")
}
