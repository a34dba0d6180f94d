package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const autoCheckpoints = "checkpoints: {auto: true}"

// checkpointsSince returns the reasons of the checkpoints that were recorded since it was last called.
func (s *sandbox) checkpointsSince(t testing.TB) func() string {
	seen := 0
	return func() string {
		var reasons []string
		for _, line := range s.gateway.recordLines(t, recordLine{Event: "checkpoint", Op: "take", Sandbox: s.name})[seen:] {
			reasons, seen = append(reasons, line.Reason), seen+1
		}
		return strings.Join(reasons, "; ")
	}
}

func TestAutoCheckpoints(t *testing.T) {
	withGit(t, func(t *testing.T, s *sandbox) {
		taken := s.checkpointsSince(t)
		s.put(t, "notes", "mine")
		equal(t, "for the first call", taken(), "the first call")
		s.sh(t, "git init -q -b main . && git add notes && git commit -qm one && git checkout -q -b x && git checkout -q main && echo 2 >>notes && git stash -q")
		s.script(t, "wreck.sh", "git reset -q --hard")
		s.sh(t, `touch "$TMPDIR/a" && rm -r "$TMPDIR/a"`)
		equal(t, "for calls that discard nothing", taken(), "")

		s.sh(t, "git reset -q --hard && git stash drop -q")
		equal(t, "for one script", taken(), "before git reset -q --hard")
		s.sh(t, "./wreck.sh")
		equal(t, "for a hidden command", taken(), "before git reset -q --hard")

		s.script(t, "late.sh", "until test -e go; do sleep 0.05; done; git clean -fq go; touch cleaned")
		s.sh(t, "setsid ./late.sh >/dev/null 2>&1 &")
		s.put(t, "go", "")
		s.await(t, "test -e cleaned")
		equal(t, "for a process that outlived its call", taken(), "before git clean -fq go")
	}, autoCheckpoints)
}

func TestDiscardNeedsCheckpoint(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "checkpoints: {auto: true, max_size: 1m}")
	s.script(t, "wreck.sh", "rm -r work")
	s.sh(t, "mkdir work && head -c 3000000 /dev/urandom >work/data")
	s.bash(t, "touch ran; rm -r work").denied(t, "checkpoint_failed")
	contains(t, "the refusal", s.sh(t, "./wreck.sh || echo refused"), "refused")
	s.sh(t, "test -e work/data && test ! -e ran")
	s.gateway.awaitRecord(t, recordLine{Event: "spawn", Verdict: "deny", Rule: "checkpoint_failed"})
}

func TestRunNamesUndo(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	out := finish(t, s.run(t, "sh", "-c", "touch a b c; for f in a b c; do rm $f; done"))
	contains(t, "the summary", out.stderr, "rm a", "sandgate undo local ")
	lacks(t, "the summary", out.stderr, "denied")
	s.flags = []string{"--no-checkpoints"}
	equal(t, "a run without them", finish(t, s.run(t, "sh", "-c", "touch a; rm a")), outcome{})
}

// A program that needs approval, or that only log_only lets start, still gets its checkpoint.
func TestCheckpointAfterDenialIsLifted(t *testing.T) {
	t.Parallel()
	rule := writeFile(t, rig.Dir(t)+"/rm.cedar", `@id("no_rm") forbid (principal, action == Action::"shell:spawn", resource) when { context.program == "rm" };`)
	for name, setting := range map[string]string{"ask": "ask: [no_rm]", "log_only": "mode: log_only"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, onLocal(t), autoCheckpoints, fmt.Sprintf("policy: {locked: [merge-locked, %q], %s}", rule, setting))
			s.script(t, "wreck.sh", "rm -r work")
			s.sh(t, "mkdir work")
			s.call(t, "sandbox_bash", input{"command": "./wreck.sh", "background": true}).job(t)
			if name == "ask" {
				eventually(t, "rm is held", func() bool { return len(s.gateway.askedFor(t, "?state=pending")) == 1 })
				s.gateway.answerWith(t, s.gateway.onlyPending(t).ID, "approve", "")
			}
			s.await(t, "test ! -e work")
			equal(t, "the checkpoints", s.checkpointsSince(t)(), "the first call; before rm -r work")
			s.gateway.awaitRecord(t, recordLine{Event: "spawn", Rule: "no_rm"})
		})
	}
}

func TestCallsGoOnWithoutFirstCheckpoint(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	writeFile(t, s.path("data"), string(data))
	start(t, s, "checkpoints: {auto: true, max_size: 1m}")
	contains(t, "the first reply", string(s.bash(t, "true").ok(t).body), "no checkpoint could be taken")
	lacks(t, "the second reply", string(s.bash(t, "true").ok(t).body), "checkpoint")
}
