package spawn

import (
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/localfs"
	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
	"github.com/sandgate/sandgate/policy"
)

// ruleUnchecked is the rule id of a denial for a program that could not be checked.
const ruleUnchecked = "spawn_unchecked"

var (
	// filePrograms are the programs in the shell commands that Strands sends for file operations.
	filePrograms = []string{"base64", "mkdir", "dirname", "rm"}
	// setuidPrograms gain privileges through the set-user-id bit, which the spawn check can disable.
	setuidPrograms = []string{"sudo", "su", "doas", "pkexec"}
)

// A deniedExec is a denied exec. A search of PATH may make the same one several times.
type deniedExec struct {
	pid  int
	tag  Tag
	rule string
	args string
}

// handleExec allows or denies one exec. If there is something to report, the worker releases it.
func (s *supervisor) handleExec(n *notification) {
	defer s.memory.reset(0) // This closes its file.
	e := n.exec()
	tag := tagOf(e.pid)
	if tag == workerTag {
		s.listener.respond(n.id, s.tagCommand(e))
		return
	}
	p, err := e.read(&s.memory)
	switch {
	case errors.Is(err, errNoFile):
		s.listener.respond(n.id, 0)
		return
	case errors.Is(err, unix.EFAULT), errors.Is(err, unix.E2BIG):
		errno, _ := errors.AsType[unix.Errno](err)
		s.listener.respond(n.id, errno)
		return
	}
	parents := sync.OnceValue(func() (all []policy.Process) {
		for _, pid := range ancestors(e.pid, s.worker) {
			all = append(all, readProcess(pid))
		}
		return all
	})
	tag, caller, known := s.findCaller(e.pid, tag)
	policies := s.policies.Load()
	a := &attempt{id: n.id, pid: e.pid, tag: tag, caller: caller, process: p, parents: parents}
	var v policy.Verdict
	switch {
	case err != nil:
		v = denyUnchecked(e.pid, "Its arguments cannot be read, as when a process has changed its user or forbids tracing. "+
			"The operator can give the sandbox CAP_SYS_PTRACE, or set spawn_check: off.")
	case !known:
		v = denyUnchecked(e.pid, "The limit on file locks (ulimit -x), which tells whose call a process belongs to, was changed. Leave it as it is.")
	case caller.FileString && len(p.Argv) > 0 && slices.Contains(filePrograms, p.Argv[0]):
		v.Allowed = true
	default:
		d := s.decide(policies, a)
		if v, d.Held = d.Verdict, s.unapproved(a, d.Held); len(d.Held) > 0 {
			if s.holds.resumes(a) {
				return
			}
			v, a.rules = d.Held[0], d.HeldRules()
		}
	}

	r := report{Exec: heldExec{ID: n.id, Refuse: !v.Allowed && !policies.logOnly}, Tag: tag, PID: e.pid}
	if !v.Allowed && s.listener.isPending(n.id) && s.isNew(deniedExec{e.pid, tag, v.Rule, commandLine(p)}) {
		r.Denial = newDenial(caller, v, p, parents())
	}
	if !r.Exec.Refuse {
		r.Notice = s.explainSetuidFailure(p)
	} else if d := r.Denial; d != nil {
		r.Notice = wire.DenialText(d.Rule, d.Reason, d.Command)
	}
	if r.Denial != nil && len(a.rules) > 0 {
		if r.Question = a.question(); r.Question != nil {
			s.holds.wait(a)
		}
	} else if !r.Exec.Refuse && v.Discards != "" {
		if s.holds.resumes(a) {
			return
		}
		r.Question = s.holdForCheckpoint(a, v.Discards)
	} else if v.Allowed && policies.asks && s.config.Scope.GitGate != "" && slices.Contains(p.Argv, "send-pack") && policy.GitSubcommand(p) == "send-pack" {
		r.Question = &wire.Question{ID: n.id}
	}
	if r.Denial == nil && r.Notice == "" && r.Question == nil {
		s.release(r.Exec)
		return
	}
	go s.replies.send(reply{Report: new(r)})
}

func (s *supervisor) decide(policies *policies, a *attempt) policy.Decision {
	set, locked := s.activePolicy(policies)
	scope := s.config.Scope
	scope.Client, scope.Tool, scope.Locked = a.caller.Client, a.caller.Tool, locked
	scope.Files, scope.Checkpoints = localfs.Files{}, policies.checkpoints
	return set.Decide(policies.unlocked, scope, func(set *policy.Set, scope policy.Scope) policy.Verdict {
		return set.Spawn(scope, a.process, a.parents)
	})
}

// tagCommand sets a command's tag at its first exec, which the gateway has already allowed.
func (s *supervisor) tagCommand(e exec) unix.Errno {
	s.memory.reset(e.pid)
	env, err := s.memory.readStrings(e.envp, e.pointerSize)
	if errors.Is(err, unix.E2BIG) {
		return unix.E2BIG
	}
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, s.config.TagVariable+"="); ok {
			tag, err := strconv.ParseUint(value[strings.LastIndexByte(value, '.')+1:], 10, 64)
			if err == nil && setTag(e.pid, Tag(tag)) == nil {
				return 0
			}
		}
	}
	return unix.EPERM
}

// findCaller returns a process's caller. If its tag was reset, as by pam_limits, an ancestor's is used.
func (s *supervisor) findCaller(pid int, tag Tag) (Tag, wire.Caller, bool) {
	if caller, ok := s.caller(tag); ok {
		return tag, caller, true
	}
	for _, ancestor := range ancestors(pid, s.worker) {
		tag := tagOf(ancestor)
		if caller, ok := s.caller(tag); ok {
			return tag, caller, true
		}
	}
	return 0, wire.Caller{}, false
}

func denyUnchecked(pid int, why string) policy.Verdict {
	return policy.Verdict{
		Rule: ruleUnchecked, Reason: "The spawn check cannot judge this program. " + why,
		Command: "a program started by " + commandLine(readProcess(pid)),
	}
}

func (s *supervisor) isNew(a deniedExec) bool {
	if slices.Contains(s.recent[:], a) {
		return false
	}
	s.recent[s.next], s.next = a, (s.next+1)%len(s.recent)
	return true
}

func newDenial(caller wire.Caller, v policy.Verdict, p policy.Process, parents []policy.Process) *wire.Denial {
	d := &wire.Denial{Caller: caller, Rule: v.Rule, Reason: v.Reason, Command: v.Command, Cwd: p.Cwd}
	for _, parent := range parents {
		d.Parents = append(d.Parents, commandLine(parent))
	}
	d.Clip()
	return d
}

// commandLine returns the start of p's command line, for messages.
func commandLine(p policy.Process) string {
	const limit = 300
	line := strings.Join(p.Argv, " ")
	if len(line) > limit {
		return strings.ToValidUTF8(line[:limit], "") + "…"
	}
	return line
}

// explainSetuidFailure returns a notice if p is a program such as sudo that is about to fail.
func (s *supervisor) explainSetuidFailure(p policy.Process) string {
	if len(p.Argv) == 0 || !slices.Contains(setuidPrograms, path.Base(p.Argv[0])) || os.Geteuid() == 0 {
		return ""
	}
	info, err := os.Stat(p.Path)
	status, _ := os.ReadFile(proc.Path(s.worker, "status"))
	if err != nil || info.Mode()&os.ModeSetuid == 0 || !strings.Contains(string(status), "NoNewPrivs:\t1") {
		return ""
	}
	remedy := "set spawn_check: off"
	if s.config.Confined {
		remedy += " and remove writable"
	}
	return "sandgate: " + path.Base(p.Argv[0]) + " cannot gain privileges while the spawn check is on. If this sandbox needs it, the operator can " + remedy + "."
}
