package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestJobStopGrace(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t))
	// The shell's own read takes the time, since a child would get SIGTERM too.
	id := s.startJob(t, `mkfifo p; trap 'read -t 1 <>p; echo saved; exit' TERM; echo up; while :; do sleep 0.05; done`)
	s.awaitOutput(t, id)
	equal(t, "the last output", s.call(t, jobStop, input{"job": id, "grace": 30}).job(t).Output, "saved\n")
	for _, grace := range []float64{-1, 31} {
		s.call(t, jobStop, input{"job": id, "grace": grace}).refused(t, http.StatusBadRequest, "grace", "0 to 30")
	}
}

func TestAKillForMemoryIsExplained(t *testing.T) {
	t.Parallel()
	s := start(t, inContainer(t, rig.Tools, "--memory", "128m", "--memory-swap", "128m"))
	killed := s.bash(t, "tail /dev/zero")
	equal(t, "the exit code", killed.ExitCode, 137)
	contains(t, "stderr", killed.Error, "out of memory")
	lacks(t, "the stderr of another kill", s.bash(t, "kill -KILL $$").Error, "memory")
}

func TestWakingIsExplained(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox))
	s := g.createSmall(t, "task")
	equal(t, "a new sandbox's result", s.bash(t, "echo hi").result, result{Output: "hi\n"})
	id := s.startJob(t, "sleep 600")
	g.cli(t, "sandbox", "stop", "task")
	woken := finish(t, g.command(t, "exec", "--client", "agent", "task", "-n", "--", "printf", "exact"))
	equal(t, "stdout", woken.stdout, "exact")
	contains(t, "stderr", woken.stderr, "was stopped", "processes are gone")
	equal(t, "the next result", s.bash(t, "echo hi").result, result{Output: "hi\n"})
	contains(t, "the job's stderr", s.readJob(t, id).Error, "the sandbox was stopped")
}

func TestAJobThatAReloadEndedSaysWhy(t *testing.T) {
	t.Parallel()
	s := start(t, onLocal(t), "env: [MODE=one]")
	id := s.startJob(t, "echo unread; sleep 0.2; touch printed; sleep 600")
	s.await(t, "test -e printed")
	s.gateway.reload(t, "MODE=one", "MODE=two")
	last := s.readJob(t, id)
	equal(t, "the output", last.Output, "unread\n")
	contains(t, "stderr", last.Error, "a reload changed")
	contains(t, "a later read", string(s.call(t, jobOutput, input{"job": id}).body), "a reload changed")
}

func TestTheFallbackHomeLastsAsLongAsItsSandbox(t *testing.T) {
	t.Parallel()
	s := onBusybox(t)
	s.name = "first"
	g := start(t, s).gateway
	const fill, list = `touch "$HOME/cache" "$TMPDIR/scratch"`, "find /tmp -name cache -o -name scratch | sed 's,.*/,,'"
	s.sh(t, fill)
	g.stop(t, syscall.SIGTERM)
	g.launch(t)
	equal(t, "what a restart leaves", s.sh(t, `ls "$HOME"; ls "$TMPDIR"`), "cache\n")

	g.reload(t, "first", "second")
	equal(t, "what a removal leaves", engine(t).CLI(t, "exec", s.container, "sh", "-c", list), "")
	g.reload(t, "second", "first")

	// This time no runner hears that the sandbox has left.
	s.sh(t, fill)
	g.restart(t, "first", "second")
	g.restart(t, "second", "first")
	equal(t, "a new sandbox's home", s.sh(t, `ls "$HOME"; find /tmp -name cache`), "")
}
