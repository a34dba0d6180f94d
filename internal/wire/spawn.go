package wire

import (
	"time"

	"github.com/sandgate/sandgate/policy"
)

// SpawnCheck asks a runner to judge each program as it starts. The runner is
// locked until it is sent a [Lock].
type SpawnCheck struct {
	Locked, Unlocked policy.Config
	// LogOnly reports a denial and lets the program start.
	LogOnly bool
	// Required makes Setup fail where the check cannot work.
	Required bool
	// Checkpoints holds a program that would discard work until the gateway has taken a checkpoint.
	Checkpoints bool `cbor:",omitempty"`
}

// A Lock is the state of the sandbox's lock, which selects the locked or the unlocked policy.
type Lock struct {
	Open bool
	// For, if it is not zero, is how long it stays open. It is a duration and not a time, because the
	// sandbox's clock may be wrong.
	For time.Duration `cbor:",omitempty"`
}

// A Caller is the client and the tool that started a command.
type Caller struct {
	Client, Tool string
	// FileString marks a shell command that Strands sends for a file operation. The gateway has checked
	// it as that operation, so the spawn check allows its programs.
	FileString bool `cbor:",omitempty"`
	// DirectNotices has each notice written, where possible, to the stderr of the process that it is
	// about. An agent reads that, and not the stderr of the command as a whole.
	DirectNotices bool `cbor:",omitempty"`
}

// A Denial is a program that the policy did not allow to start.
type Denial struct {
	Caller                Caller
	Rule, Reason, Command string
	Cwd                   string
	// Parents are command lines, nearest first.
	Parents []string
	// Missed counts earlier denials that came too fast to be reported.
	Missed int `cbor:",omitempty"`
}

// The bounds of a Denial.
const (
	maxDenialText    = 1000
	maxDenialParents = 32
)

// Clip cuts d down to a size that is fit to send and to keep.
func (d *Denial) Clip() {
	d.Parents = d.Parents[:min(len(d.Parents), maxDenialParents)]
	texts := []*string{&d.Caller.Client, &d.Caller.Tool, &d.Rule, &d.Reason, &d.Command, &d.Cwd}
	for i := range d.Parents {
		texts = append(texts, &d.Parents[i])
	}
	for _, text := range texts {
		if len(*text) > maxDenialText {
			*text = (*text)[:maxDenialText-len("…")] + "…"
		}
	}
}

// DenialText is what a caller is told of a denial, whichever layer made it.
func DenialText(rule, reason, command string) string {
	return "sandgate: denied by " + rule + ": " + reason + "\nDenied: " + command
}
