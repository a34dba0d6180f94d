package approvals

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

const wait, ttl = time.Second, time.Hour

var push = Request{Sandbox: "box", Client: "agent", Rule: "forbid_git_push", Command: "git push", Act: "push"}

type fixture struct {
	*Store
	t         *testing.T
	targets   map[string]string // the sandboxes that exist
	ops       chan string       // the record
	recordErr error
}

func withStore(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
		equal(t, "opening the directory", err, nil)
		f := &fixture{t: t, targets: map[string]string{"box": "one", "other": "two"}, ops: make(chan string, 1000)}
		m := metrics.New(nil)
		recorder := &events.Recorder{Metrics: m, Redact: func(e audit.Entry) audit.Entry { return e }, Log: events.NewLog(func(e *audit.Entry) error {
			f.ops <- e.Op
			return f.recordErr
		})}
		f.Store = New(Config{
			Dir: dir, Clock: clockwork.NewRealClock(), Log: slog.New(slog.DiscardHandler), Metrics: m, SyncRecord: func() error { return nil },
			Limits: func() config.Limits { return config.Limits{ApprovalWait: wait, ApprovalTTL: ttl} },
			Sandbox: func(name string) (Sandbox, bool) {
				target, found := f.targets[name]
				return Sandbox{Target: target, Recorder: recorder, HideSecrets: strings.NewReplacer("hunter2", "***").Replace}, found
			},
		})
		test(f)
		f.Close()
		equal(t, "closing the directory", dir.Close(), nil)
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// codeOf is "" for no error.
func codeOf(err error) fault.Code {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}

func (f *fixture) restart() {
	f.Close()
	f.Store = New(f.config)
	f.Load()
}

func (f *fixture) ask(r Request, want fault.Code) string {
	f.t.Helper()
	id, err := f.Ask(f.t.Context(), r)
	equal(f.t, "the outcome of asking", codeOf(err), want)
	return id
}

// hold begins a call, and returns once it waits.
func (f *fixture) hold(ctx context.Context, outcome chan<- error) {
	go func() {
		_, err := f.Ask(ctx, push)
		outcome <- err
	}()
	synctest.Wait()
}

func (f *fixture) answer(id, decision string, want fault.Code) {
	f.t.Helper()
	_, err := f.Answer(id, Answer{Decision: decision, Reason: "not on a Friday"}, "operator", "http")
	equal(f.t, "the outcome of answering", codeOf(err), want)
}

func (f *fixture) hasRecorded(want string) {
	f.t.Helper()
	var ops []string
	for len(f.ops) > 0 {
		ops = append(ops, <-f.ops)
	}
	equal(f.t, "the record", strings.Join(ops, " "), want)
}

func TestApprovalIsGoodOnceAcrossRestarts(t *testing.T) {
	withStore(t, func(f *fixture) {
		began := time.Now()
		id := f.ask(push, fault.Pending)
		equal(f.t, "the wait", time.Since(began), wait)
		f.restart()
		equal(f.t, "the repeat's id", f.ask(push, fault.Pending), id)
		f.answer(id, "yes", fault.BadInput)
		f.answer(id, OpApprove, "")
		f.answer(id, OpDeny, fault.Conflict)
		f.restart()
		equal(f.t, "the approval used", f.ask(push, ""), id)
		f.restart()
		equal(f.t, "the next try is the same request", f.ask(push, fault.Pending) == id, false)
		f.hasRecorded("request approve use request")
	})
}

func TestApprovalFitsNothingElse(t *testing.T) {
	withStore(t, func(f *fixture) {
		f.answer(f.ask(push, fault.Pending), OpApprove, "")
		for _, change := range []func(*Request){
			func(r *Request) { r.Client = "other" }, func(r *Request) { r.Sandbox = "other" },
			func(r *Request) { r.Rule = "other" }, func(r *Request) { r.Act = "other" },
		} {
			r := push
			change(&r)
			f.ask(r, fault.Pending)
		}
		f.targets["box"] = "another container"
		f.ask(push, fault.Pending)
		f.targets["box"] = "one"
		f.ask(push, "")
	})
}

func TestOneOfManyHeldCallsPasses(t *testing.T) {
	withStore(t, func(f *fixture) {
		outcomes, counts := make(chan error), map[fault.Code]int{}
		for range 8 {
			f.hold(f.t.Context(), outcomes)
		}
		equal(f.t, "the requests", len(f.List()), 1)
		f.answer(f.List()[0].ID, OpApprove, "")
		for range 8 {
			counts[codeOf(<-outcomes)]++
		}
		equal(f.t, "passed and pending", [2]int{counts[""], counts[fault.Pending]}, [2]int{1, 7})
	})
}

func TestDenialReachesHeldCallsOrTheRetry(t *testing.T) {
	withStore(t, func(f *fixture) {
		outcomes := make(chan error, 3)
		f.hold(f.t.Context(), outcomes)
		f.hold(f.t.Context(), outcomes)
		f.answer(f.List()[0].ID, OpDeny, "")
		synctest.Wait()
		f.answer(f.ask(push, fault.Pending), OpDeny, "")
		f.restart()
		f.hold(f.t.Context(), outcomes)
		for range 3 {
			err := <-outcomes
			equal(f.t, "the code", codeOf(err), fault.Denied)
			equal(f.t, "it has the reason", strings.Contains(err.Error(), "not on a Friday"), true)
		}
	})
}

func TestExpiry(t *testing.T) {
	withStore(t, func(f *fixture) {
		id := f.ask(push, fault.Pending)
		time.Sleep(ttl)
		f.hasRecorded("request expire")
		f.answer(id, OpApprove, fault.Conflict)

		for _, c := range []struct {
			after time.Duration
			want  fault.Code
		}{{ttl - 1, ""}, {ttl, fault.Pending}} {
			id = f.ask(push, fault.Pending)
			time.Sleep(ttl / 2)
			f.answer(id, OpApprove, "")
			f.Close()
			time.Sleep(c.after)
			f.restart()
			f.ask(push, c.want)
		}
	})
}

func TestHeldCallEndsEarly(t *testing.T) {
	withStore(t, func(f *fixture) {
		began, outcome := time.Now(), make(chan error)
		ctx, leave := context.WithCancel(f.t.Context())
		f.hold(ctx, outcome)
		leave()
		equal(f.t, "a caller that left", <-outcome, context.Canceled)
		f.answer(f.List()[0].ID, OpApprove, "")
		f.hold(ctx, outcome)
		equal(f.t, "a caller that left, once approved", <-outcome, context.Canceled)
		f.ask(push, "")

		f.hold(f.t.Context(), outcome)
		equal(f.t, "forgetting", f.Forget("box"), nil)
		equal(f.t, "a removed sandbox", codeOf(<-outcome), fault.NotFound)
		f.restart()
		equal(f.t, "what is left of it", len(f.List()), 0)

		f.hold(f.t.Context(), outcome)
		f.Release()
		equal(f.t, "a stopping gateway", codeOf(<-outcome), fault.Pending)
		equal(f.t, "the time held", time.Since(began), 0)
	})
}

func TestBounds(t *testing.T) {
	withStore(t, func(f *fixture) {
		r := push
		r.Command = strings.Repeat("x", maxShownBytes+1)
		f.ask(r, fault.Denied)
		r.Command = r.Command[8:] + "hunter2"
		for i := range maxPending {
			r.Act = strconv.Itoa(i)
			f.ask(r, fault.Pending)
		}
		first := f.List()[0]
		equal(f.t, "the command is whole and masked", first.Command == strings.Repeat("x", maxShownBytes-7)+"***", true)
		f.ask(push, fault.TooMany)
		f.ask(r, fault.Pending)
		r.Client = "other"
		f.ask(r, fault.Pending)
		f.answer(first.ID, OpDeny, "")
		f.ask(push, fault.Pending)
	})
}

func TestNothingIsApprovedOffTheRecord(t *testing.T) {
	withStore(t, func(f *fixture) {
		id := f.ask(push, fault.Pending)
		f.recordErr = errors.New("disk full")
		f.answer(id, OpApprove, fault.Internal)
		f.ask(push, fault.Pending)
		f.answer(id, OpDeny, "")
		f.ask(push, fault.Denied)
		f.ask(push, fault.Internal)
	})
}

func TestDamagedAndStrayFilesApproveNothing(t *testing.T) {
	withStore(t, func(f *fixture) {
		id := f.ask(push, fault.Pending)
		f.answer(id, OpApprove, "")
		equal(f.t, "damaging the file", os.Truncate(f.config.Dir.Path("approvals/"+id+".json"), 40), nil)
		f.restart()
		f.answer(f.ask(push, fault.Pending), OpApprove, "")
		delete(f.targets, "box")
		f.restart()
		f.targets["box"] = "one"
		f.restart()
		f.ask(push, fault.Pending)
	})
}
