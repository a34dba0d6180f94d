// Package prtool is sandgate-pr, the command with which an agent opens a pull request, reads how
// it stands, and merges it. It is the runner under another name. It decides nothing and has no
// token: the gateway does the work, at the other end of the tunnel.
package prtool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/sandgate/sandgate/internal/escape"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// Name is the command's name on the PATH.
	Name = "sandgate-pr"
	// SocketVariable holds the path of the tunnel's Unix socket.
	SocketVariable = "SANDGATE_PR_SOCKET"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// A wait asks less and less often, since each answer takes several requests of the forge's rate limit.
	firstPoll, slowestPoll = time.Second, 15 * time.Second
	// headLag is how long after a push a forge may still show the pull request's old head.
	headLag = 5 * time.Second
)

// errNotReady ends a status whose report has already said why.
var errNotReady = errors.New("the pull request may not merge")

// Main runs the command, and returns its exit code.
func Main(args []string) int {
	o, err := parseArgs(args)
	switch {
	case errors.Is(err, errHelp):
		fmt.Print(usage)
		return 0
	case err != nil:
		printNote(err.Error() + "\n`sandgate-pr --help` shows the commands.")
		return exitUsage
	}
	err = run(o)
	switch failure := fault.From(err); {
	case err == nil:
		return 0
	case errors.Is(err, errNotReady):
	case failure.ByRule():
		printLines(os.Stderr, "", failure.Message)
		if o.command != "status" {
			return fault.ExitDenied
		}
	default:
		printNote(err.Error())
	}
	return exitFailed
}

func run(o options) error {
	if err := o.readBodyFile(); err != nil {
		return err
	}
	t, err := findTarget(o.remote, o.number)
	if err != nil {
		return err
	}
	if t.ahead {
		printNote("this branch has commits that are not pushed, and so not in the pull request: " + t.pushAdvice())
	}
	switch o.command {
	case "create":
		err = create(t.PullRef, o)
	case "status":
		err = status(t.PullRef, o)
	case "merge":
		err = merge(t.PullRef)
	}
	if err != nil && t.unpushed && slices.Contains([]fault.Code{fault.NotFound, fault.BadInput}, fault.From(err).Code) {
		return fmt.Errorf("%q has not been pushed yet, as far as git knows: %s\n%w", t.Branch, t.pushAdvice(), err)
	}
	return err
}

// readBodyFile sets the body from --body-file, if that was given.
func (o *options) readBodyFile() (err error) {
	if o.bodyFile == "" {
		return nil
	}
	file := os.Stdin
	if o.bodyFile != "-" {
		if file, err = os.Open(o.bodyFile); err != nil {
			return err
		}
		defer file.Close()
	}
	body, err := io.ReadAll(io.LimitReader(file, maxRequest+1))
	o.body = string(body)
	return err
}

func create(ref wire.PullRef, o options) error {
	created, err := post[wire.PullCreated](wire.PullCreatePath, wire.PullCreate{
		Remote: ref.Remote, Branch: ref.Branch, Base: o.base, Title: o.title, Body: o.body, Draft: o.draft,
	})
	if err == nil {
		fmt.Println(escape.Text(created.URL))
	}
	return err
}

func merge(ref wire.PullRef) error {
	merged, err := post[wire.PullMerged](wire.PullMergePath, ref)
	if err != nil {
		return err
	}
	verb := "Merged"
	if merged.Already {
		verb = "Already merged"
	}
	printLine("%s #%d into %s as %.12s: %s", verb, merged.Number, merged.Base, merged.Commit, merged.URL)
	return nil
}

func status(ref wire.PullRef, o options) error {
	s, err := awaitStatus(ref, o.wait)
	if err != nil {
		return err
	}
	if o.json {
		printJSON(s)
	} else {
		printStatus(s)
	}
	if !s.Ready {
		return errNotReady
	}
	return nil
}

// awaitStatus asks until waiting can no longer help, or the time is up. It outlasts a forge that is briefly down.
func awaitStatus(ref wire.PullRef, wait time.Duration) (wire.PullStatus, error) {
	start := time.Now()
	for pause := firstPoll; ; pause = min(pause*5/4, slowestPoll) {
		s, err := post[wire.PullStatus](wire.PullStatusPath, ref)
		again := s.Waiting || s.State == "open" && time.Since(start) < headLag && slices.ContainsFunc(s.Gates, isWrongHead)
		if err != nil {
			again = fault.From(err).Code == fault.Unreachable
		} else {
			ref.Number = s.Number
		}
		left := wait - time.Since(start)
		if !again || left <= 0 {
			return s, err
		}
		time.Sleep(min(pause, left))
	}
}

func isWrongHead(g wire.MergeGate) bool { return g.Name == "head" && g.State == wire.GateFailed }
