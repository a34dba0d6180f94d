package tools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/call"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/policy"
)

// maxHeldContent is the largest file whose writing can be approved. It is kept in memory during the wait.
const maxHeldContent = 16 << 20

// act identifies the command for an approval. A stdin that is still streaming is not part of it.
func (cmd *command) act(c *call.Call) string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q %q %q %q %q ", c.Entry.Tool, cmd.text(), cmd.cwd, cmd.env, cmd.unset)
	if cmd.interactive {
		_, _ = fmt.Fprint(sum, "interactive ")
	}
	_, _ = sum.Write(cmd.stdin)
	return fmt.Sprintf("command %x", sum.Sum(nil))
}

// request describes the command to an operator. What is held is added if the text does not show it, as with a script on stdin.
func (cmd *command) request(c *call.Call, held []policy.Verdict) approvals.Request {
	shown := cmd.text()
	for _, v := range held {
		if !strings.Contains(shown, v.Command) {
			shown += "\n# runs " + v.Command
		}
	}
	if cmd.interactive {
		shown += "\n# runs whatever is typed at its terminal"
	}
	if cmd.cwd != "" {
		shown += "\n# in " + cmd.cwd
	}
	return approvals.Request{Command: shown, Act: cmd.act(c)}
}

// track lets the spawn check and the gate ask in the command's name. The function that it returns must be
// called when the command has ended. That gives the error for an act that is still pending or was denied.
func (cmd *command) track(ctx context.Context, c *call.Call, streams *link.Streams) (end func() error) {
	running := &sandbox.Command{Client: c.Client.Name, Tool: c.Entry.Tool, Text: cmd.text(), Act: cmd.act(c), SpawnCheck: c.Runner.Info.SpawnCheck, Approved: cmd.approved}
	stop := c.Sandbox.Track(ctx, running)
	streams.Ask = running.Answer
	return func() error {
		used, refusal := stop()
		c.Entry.Approval = strings.Trim(c.Entry.Approval+","+used, ",")
		// A job's caller has had its answer, and reads the refusal on stderr. A terminal or a main program has shown it.
		if refusal == nil || cmd.job != nil || cmd.terminal != nil || cmd.mainProgram {
			return nil
		}
		cmd.refusedMidway = true
		f := *fault.From(refusal)
		f.Message += "\nThe rest of the command was not held back."
		return &f
	}
}

// withOutput adds what a command wrote to the error that takes the place of its result.
func withOutput(err error, result commandResult) error {
	f := *fault.From(err)
	f.Message += " It wrote:\n" + result.Text()
	return &f
}

// digest identifies the content for an approval, and leaves it to be read. It is "" for nil.
func (n *newContent) digest() (string, error) {
	if n == nil {
		return "", nil
	}
	all, err := io.ReadAll(io.LimitReader(n.Reader, maxHeldContent+1))
	if err != nil {
		return "", fault.New(fault.BadInput, "nothing was written: the content broke off: %v", err)
	}
	if len(all) > maxHeldContent {
		return "", fault.New(fault.TooLarge, "nothing was written: this write needs an operator's approval, which cannot be asked for over %d MiB", maxHeldContent>>20)
	}
	n.Reader = bytes.NewReader(all)
	return fmt.Sprintf("%x", sha256.Sum256(all)), nil
}
