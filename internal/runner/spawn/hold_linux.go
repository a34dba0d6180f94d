package spawn

import (
	"errors"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// An attempt is an exec that has been read, and whose caller is known.
type attempt struct {
	// id is that of the blocked system call. It changes if a signal restarts the call; guarded by holds.mu.
	id      uint64
	pid     int
	tag     Tag
	caller  wire.Caller
	process policy.Process
	parents func() []policy.Process
	// rules are those that the gateway is asked to lift for it.
	rules []string
	// checkpointed is set once the gateway has been asked for a checkpoint.
	checkpointed bool
}

// holds are the execs that wait for the gateway's answer, and the processes that it has approved.
type holds struct {
	mu       sync.Mutex
	waiting  map[uint64]*attempt // guarded by mu; by the id that was reported
	approved map[int]*attempt    // guarded by mu; by pid
}

// partOf returns how many of a's ancestors it may be a step of. That ends where
// git runs the same subcommand anew, as a hook does that makes a push of its own.
func (a *attempt) partOf() int {
	chain := []policy.Process{a.process}
	for i, parent := range a.parents() {
		if slices.ContainsFunc(chain, func(p policy.Process) bool { return runsAnew(parent, p) }) {
			return i
		}
		chain = append(chain, parent)
	}
	return len(chain) - 1
}

// runsAnew is false for equal arguments, since git may be a script that runs the real one.
func runsAnew(outer, inner policy.Process) bool {
	subcommand := policy.GitSubcommand(outer)
	return subcommand != "" && subcommand == policy.GitSubcommand(inner) && !slices.Equal(outer.Argv[1:], inner.Argv[1:])
}

// unapproved returns the denials in held that were lifted neither for a's process nor for one that it is a step of.
func (s *supervisor) unapproved(a *attempt, held []policy.Verdict) []policy.Verdict {
	if len(held) == 0 {
		return nil
	}
	pids := ancestors(a.pid, s.worker)
	pids = append(pids[:min(len(pids), a.partOf())], a.pid)
	s.holds.mu.Lock()
	defer s.holds.mu.Unlock()
	return slices.DeleteFunc(held, func(v policy.Verdict) bool {
		return slices.ContainsFunc(pids, func(pid int) bool {
			outer := s.holds.approved[pid]
			return outer != nil && outer.tag == a.tag && slices.Contains(outer.rules, v.Rule)
		})
	})
}

// question returns what the gateway is asked about a, or nil if that is too large to send.
func (a *attempt) question() *wire.Question {
	q := &wire.Question{ID: a.id, Rules: a.rules, Argv: a.process.Argv, Cwd: a.process.Cwd}
	for _, parent := range a.parents()[:a.partOf()] {
		if policy.GitSubcommand(parent) != "" {
			q.Git = append(q.Git, parent.Argv)
		}
	}
	if q.Size() > wire.MaxQuestion {
		return nil
	}
	return q
}

// resumes reports whether a is a waiting exec that a signal has restarted, and then has the answer go to it.
func (h *holds) resumes(a *attempt) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, earlier := range h.waiting {
		if earlier.pid == a.pid && slices.Equal(earlier.process.Argv, a.process.Argv) {
			earlier.id = a.id
			return true
		}
	}
	return false
}

func (h *holds) wait(a *attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting, h.approved = map[uint64]*attempt{}, map[int]*attempt{}
	}
	h.waiting[a.id] = a
}

// answer returns the attempt that waited under exec's id, or nil.
func (h *holds) answer(exec heldExec) *attempt {
	h.mu.Lock()
	defer h.mu.Unlock()
	a := h.waiting[exec.ID]
	delete(h.waiting, exec.ID)
	if a == nil || exec.Refuse || len(a.rules) == 0 {
		return a
	}
	for pid := range h.approved {
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			delete(h.approved, pid)
		}
	}
	h.approved[a.pid] = a
	return a
}

// resume ends the wait of an exec that was reported. One that was approved is judged
// again, since the lock or the rules may have changed while it waited.
func (s *supervisor) resume(exec heldExec) {
	if a := s.holds.answer(exec); a != nil {
		exec.ID = a.id
		if policies := s.policies.Load(); !exec.Refuse && !policies.logOnly {
			d := s.decide(policies, a)
			if held := s.unapproved(a, d.Held); len(held) > 0 {
				d.Verdict = held[0]
			}
			if !d.Allowed {
				denial := newDenial(a.caller, d.Verdict, a.process, a.parents())
				go s.replies.send(reply{Report: &report{
					Exec: heldExec{ID: a.id, Refuse: true}, Tag: a.tag, PID: a.pid, Denial: denial, Notice: wire.DenialText(denial.Rule, denial.Reason, denial.Command),
				}})
				return
			}
			if d.Discards != "" && !a.checkpointed {
				r := &report{Exec: exec, Tag: a.tag, PID: a.pid, Question: s.holdForCheckpoint(a, d.Discards)}
				go s.replies.send(reply{Report: r})
				return
			}
		}
	}
	s.release(exec)
}
