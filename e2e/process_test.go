package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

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

// survivors waits 2 s for the processes in the file pids to go, and prints those
// that stay. kill -0 finds zombies too.
const survivors = `alive() { for pid in $(cat pids); do kill -0 "$pid" 2>/dev/null && echo "$pid"; done; }
	for i in $(seq 20); do [ -z "$(alive)" ] && break; sleep 0.1; done
	alive; test -s pids`

func TestEndingACallEndsItsChildren(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		s.sh(t, "sleep 600 & echo $! >bystander")
		other := s.stream(t, input{"command": "echo waiting; until [ -e go ]; do sleep 0.1; done"})

		t.Run("timeout", func(t *testing.T) {
			r := s.call(t, "sandbox_bash", input{"command": family(t), "timeout": 4})
			equal(t, "the status", r.status, http.StatusOK)
			equal(t, "the exit code", r.ExitCode, 124)
			equal(t, "timed_out", r.TimedOut, true)
			equal(t, "the partial output", r.Output, "ready\n")
			contains(t, "stderr", r.Error, "sandgate: timed out after")
			equal(t, "the survivors", s.sh(t, survivors), "")
		})
		t.Run("disconnect", func(t *testing.T) {
			live := s.stream(t, input{"command": family(t)})
			equal(t, "the first chunk", live.next(t).Data, "ready\n")
			noError(t, live.Close())
			equal(t, "the survivors", s.sh(t, survivors), "")
		})

		s.sh(t, `kill -0 "$(cat bystander)" && touch go`)
		_, _, last := other.rest(t)
		equal(t, "the other call's exit code", last.ExitCode, 0)
	})
}

func TestFloodsAreBounded(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		t.Run("yes", func(t *testing.T) {
			r := s.call(t, "sandbox_bash", input{"command": "yes", "timeout": 1})
			equal(t, "the exit code", r.ExitCode, 124)
			if !r.Truncated || len(r.Output) > 30500 {
				t.Errorf("truncated is %t with %d bytes, want about 30,000", r.Truncated, len(r.Output))
			}
		})
		t.Run("a reader that stalls", func(t *testing.T) {
			// Nothing piles up in the gateway if the writer is made to wait.
			s.put(t, "mebibyte", strings.Repeat("x", 1<<20))
			s.stream(t, input{"command": ": >sent; while cat mebibyte; do echo >>sent; done"})
			last := -1
			eventually(t, "the writer waits", func() bool {
				time.Sleep(500 * time.Millisecond)
				sent, err := strconv.Atoi(strings.TrimSpace(s.sh(t, "wc -l <sent")))
				noError(t, err)
				if sent > 64 {
					t.Fatalf("%d MiB were written with no reader", sent)
				}
				defer func() { last = sent }()
				return sent == last
			})
		})
	})
}

func TestKilledRunner(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		r := s.bash(t, "echo ran >>count; kill -KILL $PPID; sleep 5")
		r.refused(t, http.StatusBadGateway)
		equal(t, "the runs", s.sh(t, "cat count"), "ran\n")
	})
}

func TestGatewayCrashEndsCommands(t *testing.T) {
	everywhere(t, func(t *testing.T, s *sandbox) {
		s.stream(t, input{"command": "while :; do echo x >>ticks; echo x; sleep 0.05; done & wait"}).next(t)
		s.gateway.stop(t, syscall.SIGKILL)
		s.gateway.launch(t)
		s.await(t, "rm -f ticks; sleep 0.5; test ! -e ticks")
	})
}
