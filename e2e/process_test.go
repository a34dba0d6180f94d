package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestBackgroundChildLivesOn(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		contains(t, "the output", s.sh(t, "(while :; do echo x; echo x >>ticks; sleep 0.1; done) & echo started"), "started\n")
		// Each tick follows a write to the pipe of the call that has ended.
		s.sh(t, ": >ticks")
		s.await(t, `[ "$(wc -l <ticks)" -ge 5 ]`)
	})
}

// family is a script whose children hold its pipes: one plain, one orphaned in a
// session of its own with a port, and one deaf to SIGTERM. It writes their ids to
// the file pids, and prints ready once the port is open.
func family(t *testing.T) string {
	rig.Need(t, rig.Program("busybox", "busybox-static"), rig.Program("setsid", "util-linux"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	defer listener.Close()
	return fmt.Sprintf(`echo $$ >pids
		sleep 600 & echo $! >>pids
		(setsid busybox httpd -f -p 127.0.0.1:%d & echo $! >>pids)
		(trap '' TERM; exec sleep 600) & echo $! >>pids
		until grep -q ':%04[1]X 00000000:0000 0A' /proc/net/tcp; do sleep 0.05; done
		echo ready
		wait`, listener.Addr().(*net.TCPAddr).Port)
}

// noSurvivors succeeds if the processes in the file pids are gone. kill -0 finds zombies too.
const noSurvivors = `for pid in $(cat pids); do kill -0 "$pid" 2>/dev/null && exit 1; done; test -s pids`

// timeOut runs a script that never ends, with longer and longer timeouts, until it gets far enough.
func (s *sandbox) timeOut(t *testing.T, script func() string, farEnough func(reply) bool) (r reply) {
	t.Helper()
	timeout := 0.25
	eventually(t, "the script gets far enough before its timeout", func() bool {
		r = s.call(t, "sandbox_bash", input{"command": script(), "timeout": timeout})
		timeout *= 2
		return !r.TimedOut || farEnough(r)
	})
	return r
}

func TestEndingACallEndsItsChildren(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		s.sh(t, "sleep 600 & echo $! >bystander")
		other := s.stream(t, input{"command": "echo waiting; until [ -e go ]; do sleep 0.1; done"})

		t.Run("timeout", func(t *testing.T) {
			r := s.timeOut(t, func() string { return family(t) }, func(r reply) bool { return r.Output != "" })
			equal(t, "the status", r.status, http.StatusOK)
			equal(t, "the exit code", r.ExitCode, 124)
			equal(t, "timed_out", r.TimedOut, true)
			equal(t, "the partial output", r.Output, "ready\n")
			contains(t, "stderr", r.Error, "sandgate: timed out after")
			s.await(t, noSurvivors)
		})
		t.Run("disconnect", func(t *testing.T) {
			live := s.stream(t, input{"command": family(t)})
			equal(t, "the first chunk", live.next(t).Data, "ready\n")
			noError(t, live.Close())
			s.await(t, noSurvivors)
		})

		s.sh(t, `kill -0 "$(cat bystander)" && touch go`)
		_, _, last := other.rest(t)
		equal(t, "the other call's exit code", last.ExitCode, 0)
	})
}

func TestFloodsAreBounded(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("yes", func(t *testing.T) {
			r := s.timeOut(t, func() string { return "yes" }, func(r reply) bool { return r.Truncated || len(r.Output) > 30500 })
			equal(t, "the exit code", r.ExitCode, 124)
			if !r.Truncated || len(r.Output) > 30500 {
				t.Errorf("truncated is %t with %d bytes, want about 30,000", r.Truncated, len(r.Output))
			}
		})
		t.Run("a reader that stalls", func(t *testing.T) {
			// Nothing piles up in the gateway if the writer is made to wait.
			s.put(t, "mebibyte", strings.Repeat("x", 1<<20))
			stalled := s.stream(t, input{"command": ": >sent; until [ -e stop ]; do cat mebibyte; echo >>sent; done"})
			// A writer that is free gets further while so many other calls come and go.
			const otherCalls = 40
			sent := 0
			for unchanged := 0; unchanged < otherCalls; unchanged++ {
				now, err := strconv.Atoi(strings.TrimSpace(s.sh(t, "wc -l <sent")))
				noError(t, err)
				if now > 64 {
					t.Fatalf("%d MiB were written with no reader", now)
				}
				if now != sent {
					sent, unchanged = now, 0
				}
			}

			// The writer was waiting, not dead, and none of its output was dropped.
			s.sh(t, "touch stop")
			stdout, _, last := stalled.rest(t)
			equal(t, "the exit code", last.ExitCode, 0)
			equal(t, "the bytes read", len(stdout), len(s.get(t, "sent"))<<20)
		})
	})
}

func TestKilledRunner(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		r := s.bash(t, "echo ran >>count; kill -KILL $PPID; sleep 600")
		r.refused(t, http.StatusBadGateway)
		equal(t, "the runs", s.sh(t, "cat count"), "ran\n")
	})
}

func TestGatewayCrashEndsCommands(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		// They write nothing, so no broken pipe ends them, and no new runner comes to end them.
		sleepers := newSleeper()
		s.stream(t, input{"command": fmt.Sprintf("%s & (setsid %[1]s &); echo started; %[1]s", sleepers.script())})
		sleepers.awaitCount(t, 3)
		s.gateway.stop(t, syscall.SIGKILL)
		sleepers.awaitCount(t, 0)
	})
}
