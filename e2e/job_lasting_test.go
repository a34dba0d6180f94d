package e2e

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// A relayedKind makes a sandbox whose link passes through a relay.
type relayedKind func(testing.TB) (*sandbox, *rig.Relay)

var relayedKinds = map[string]relayedKind{"docker": relayedDocker, "ssh": relayedSSH}

func relayedSSH(t testing.TB) (*sandbox, *rig.Relay) {
	sshd := rig.NewSSHD(t)
	relay := rig.NewRelay(t, sshd.Addr)
	return onHost(t, sshd, sshd.User, relay.Port), relay
}

func relayedDocker(t testing.TB) (*sandbox, *rig.Relay) {
	s, host := onDocker(t), engine(t).Host
	relay := rig.NewRelay(t, strings.TrimPrefix(host, "unix://"))
	s.settings[0] = strings.Replace(s.settings[0], host, "tcp://"+relay.Addr, 1)
	return s, relay
}

// awaitLink waits until a call gets through.
func (s *sandbox) awaitLink(t testing.TB) {
	t.Helper()
	eventually(t, "the sandbox answers", func() bool { return s.bash(t, "true").status == http.StatusOK })
}

func (r reply) cursor(t testing.TB) string {
	t.Helper()
	var page struct{ Cursor string }
	noError(t, json.Unmarshal(r.body, &page))
	return page.Cursor
}

func awaitFile(t testing.TB, path string) {
	t.Helper()
	eventually(t, path+" exists", func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func TestAJobIsReadWholeThroughCutsAndKills(t *testing.T) {
	t.Parallel()
	const faults, linesPerFault = 20, 50_000
	var want []byte
	var ends []int
	for line := 1; line <= faults*linesPerFault; line++ {
		if want = append(strconv.AppendInt(want, int64(line), 10), '\n'); line%linesPerFault == 0 {
			ends = append(ends, len(want))
		}
	}
	for name, k := range relayedKinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, relay := k(t)
			g, random := start(t, s).gateway, rand.New(rand.NewPCG(15, uint64(len(name))))
			// Each batch waits for its file, so that the job stays within the buffer, and prints in ten parts, so that a fault falls among them.
			started := s.call(t, "sandbox_bash", input{"background": true, "command": `echo ran >>runs; for part in $(seq 0 199); do
				` + untilExists("batch$((part/10))") + `; seq $((part*5000+1)) $((part*5000+5000)); sleep 0.01; done; exit 7`})
			id, cursor, read := started.job(t).Job, started.cursor(t), 0
			readTo := func(end int) {
				for deadline := time.Now().Add(patience); read < end; {
					in := input{"job": id, "wait": 0.05}
					if random.IntN(8) == 0 {
						s.call(t, jobOutput, in) // This reply is lost.
						in["cursor"] = cursor
					}
					r := s.call(t, jobOutput, in)
					page := r.job(t)
					if page.Lost || page.Error != "" || time.Now().After(deadline) || page.Output != string(want[read:min(len(want), read+len(page.Output))]) {
						t.Fatalf("at byte %d, got %s with stderr %q", read, brief(page.Output), page.Error)
					}
					cursor, read = r.cursor(t), read+len(page.Output)
				}
			}
			for i, end := range ends {
				s.awaitLink(t)
				s.sh(t, fmt.Sprint("touch batch", i))
				if readTo(read + random.IntN((end-read)/2)); random.IntN(2) == 0 {
					relay.Cut()
				} else {
					g.stop(t, syscall.SIGKILL)
					g.launch(t)
				}
				readTo(end)
			}
			equal(t, "the end", s.readJob(t, id), jobState{Job: id, result: result{ExitCode: 7}})
			equal(t, "the runs", s.sh(t, "cat runs"), "ran\n")
			g.recordedPair(t, " call |tool=sandbox_bash|job="+id, "job="+id+"|client=agent|exit=7")
		})
	}
}

func TestADetachedSandboxIsLockedAndKeepsTime(t *testing.T) {
	t.Parallel()
	s, _ := relayedSSH(t)
	g := start(t, s, "lock: unlocked", "spawn_check: require").gateway
	s.seedRepository(t)
	s.script(t, "push.sh", pushTopic)
	foreground, timed := newSleeper(), newSleeper()
	pusher := s.startJob(t, untilExists("detached")+"; ./push.sh; touch tried; "+untilExists("attached")+"; ./push.sh")
	go send(s.toolRequest(t, "sandbox_bash", input{"command": foreground.script()}))
	foreground.awaitCount(t, 1)
	late := s.call(t, "sandbox_bash", input{"command": "touch timing; " + timed.script(), "background": true, "timeout": 2}).job(t).Job
	awaitFile(t, s.path("timing"))

	g.stop(t, syscall.SIGKILL)
	foreground.awaitCount(t, 0)
	timed.awaitCount(t, 0)
	writeFile(t, s.path("detached"), "")
	awaitFile(t, s.path("tried"))

	g.launch(t)
	equal(t, "the remote", s.remoteRefs(t), "main First commit\n")
	last := s.readJob(t, late)
	equal(t, "the timed job's end", fmt.Sprint(last.ExitCode, last.TimedOut), "124 true")
	g.awaitRecord(t, recordLine{Event: "spawn", Client: "agent", Rule: "forbid_git_push"})
	s.sh(t, "touch attached")
	contains(t, "stderr", s.readJob(t, pusher).Error, "denied by forbid_git_push")
	contains(t, "the remote, once the unlock holds again", s.remoteRefs(t), "topic")
}

func TestNothingIsLeftAfterTheDetachGrace(t *testing.T) {
	t.Parallel()
	for _, grace := range []string{"0", "1s"} {
		t.Run(grace, func(t *testing.T) {
			t.Parallel()
			s, relay := relayedSSH(t)
			g, sleeper := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{"limits: {detach_grace: " + grace + "}"}}), newSleeper()
			id := s.startJob(t, "setsid "+sleeper.script()+" & "+sleeper.script())
			sleeper.awaitCount(t, 2)
			left := func() string {
				return finish(t, s.sshd.Command(s.sshd.User, "ls /tmp; grep -as '^sandgate-runner\\|--uploade[d]' /proc/[0-9]*/cmdline")).stdout
			}
			contains(t, "what the host has at first", left(), "sandgate-", "--worker", "--uploaded")
			if grace == "0" {
				relay.Cut()
				equal(t, "whether the job is lost", s.readJob(t, id).Lost, true)
				sleeper.awaitCount(t, 0)
				return
			}
			g.stop(t, syscall.SIGKILL)
			sleeper.awaitCount(t, 0)
			eventually(t, "no file or runner is left", func() bool { return left() == "" })
			g.launch(t)
			contains(t, "stderr", s.readJob(t, id).Error, "the job was lost", "detach_grace")
			g.hasRecorded(t, recordLine{Event: "result", Tool: "sandbox_bash", Error: "unreachable"})
		})
	}
}

func TestKeepJobsOnStop(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-of-the-call"
	s, sleeper := onSSH(t), newSleeper()
	s.settings = append(s.settings, "secret_env: [KEY]")
	g := serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"SANDGATE_LIMITS_KEEP_JOBS_ON_STOP=true"}})
	id := s.call(t, "sandbox_bash", input{"background": true, "env": input{"KEY": secret},
		"command": `: ` + secret + `; printf 'key: %s' "${KEY%-of*}"; ` + untilExists("go") + `; echo "-${KEY#*-}"; exit 3`}).job(t).Job
	equal(t, "the output before the stop", s.awaitOutput(t, id).Output, "key: ")
	unread := s.startJob(t, "echo unread; exit 4")
	g.awaitRecord(t, recordLine{Event: "result", Command: "echo unread; exit 4"})
	s.startJob(t, sleeper.script())

	g.stop(t, syscall.SIGTERM)
	lacks(t, "the saved jobs", g.read("state/jobs/box.json"), secret)
	g.env = nil
	g.launch(t)
	g.request(t, "operator", "POST", s.route(jobOutput), input{"job": id}.reader(t)).refused(t, http.StatusNotFound)
	s.sh(t, "touch go")
	equal(t, "the rest", s.readJob(t, id), jobState{Job: id, result: result{Output: "***\n", ExitCode: 3}})
	equal(t, "the output again", s.call(t, jobOutput, input{"job": id, "cursor": "0:0"}).Output, "key: ***\n")
	equal(t, "the output from inside the secret", s.call(t, jobOutput, input{"job": id, "cursor": "7:0"}).Output, "\n")
	s.call(t, jobOutput, input{"job": id, "cursor": "-1:0"}).refused(t, http.StatusBadRequest, "cursor")
	equal(t, "a job that had ended", s.readJob(t, unread), jobState{Job: unread, result: result{Output: "unread\n", ExitCode: 4}})
	equal(t, "its results in the record", len(g.recordLines(t, recordLine{Event: "result", Command: "echo unread; exit 4"})), 1)

	sleeper.awaitCount(t, 1)
	g.stop(t, syscall.SIGTERM)
	sleeper.awaitCount(t, 0)
	equal(t, "the saved jobs after a stop that keeps none", g.read("state/jobs/box.json"), "")
}

func TestAJobReachesGitAndTheProxyAgain(t *testing.T) {
	t.Parallel()
	host := registry(t, false, sayPackage)
	s, relay := relayedDocker(t)
	startGated(t, s, fmt.Sprintf("allow_hosts: [%q]", host))
	id := s.startJob(t, "until [ -e go ]; do echo >&2; sleep 0.02; done; set -e; git -C app ls-remote origin main; wget -qO- http://"+host)
	relay.Cut()
	s.awaitLink(t)
	s.call(t, jobStop, input{"job": s.startJob(t, "sleep 600")}).job(t)
	s.gateway.stop(t, syscall.SIGKILL)
	s.gateway.launch(t)
	eventually(t, "the job is found", func() bool { return s.call(t, jobOutput, input{"job": id}).Error != "" })
	s.sh(t, "touch go")
	contains(t, "the output", s.readJob(t, id).Output, "refs/heads/main\npackage\n")
}

func TestAJobAsksForApprovalAfterARestart(t *testing.T) {
	t.Parallel()
	s := onSSH(t)
	g := serve(t, setup{sandboxes: []*sandbox{s}, settings: []string{askForPush, waitLong}})
	s.seedRepository(t)
	s.script(t, "push.sh", pushTopic)
	script := untilExists("detached") + "; touch pushing; ./push.sh"
	id := s.startJob(t, script)
	g.stop(t, syscall.SIGKILL)
	writeFile(t, s.path("detached"), "")
	awaitFile(t, s.path("pushing"))
	g.launch(t)
	contains(t, "the listing", g.cli(t, "jobs", s.name), id, "agent", "push.sh")
	eventually(t, "a request", func() bool { return len(g.askedFor(t, "")) > 0 })
	asked := g.onlyPending(t)
	equal(t, "the client", asked.Client, "agent")
	g.answerWith(t, asked.ID, "approve", "")
	equal(t, "the exit code", s.readJob(t, id).ExitCode, 0)
	contains(t, "the remote", s.remoteRefs(t), "topic")
}

func TestOnlyTheGatewayAttaches(t *testing.T) {
	t.Parallel()
	s, relay := relayedSSH(t)
	start(t, s)
	sleeper := newSleeper()
	id := s.startJob(t, sleeper.script())
	socket := strings.TrimSpace(s.sh(t, "ls $TMPDIR/../*.sock"))
	sleeper.awaitCount(t, 1)
	socket, worker := filepath.Join(sleeper.processes()[0], "root", socket), s.sh(t, "echo $PPID")
	_, otherKey, _ := ed25519.GenerateKey(nil)
	challenges := map[string]bool{}
	for range 2 {
		conn, err := net.Dial("unix", socket)
		noError(t, err)
		challenge := make([]byte, 33)
		_, err = io.ReadFull(conn, challenge)
		noError(t, err)
		challenges[string(challenge)] = true
		_, _ = conn.Write(ed25519.Sign(otherKey, challenge))
		n, err := conn.Read(make([]byte, 1))
		equal(t, "the answer to another key", fmt.Sprint(n, err), "0 EOF")
		noError(t, conn.Close())
	}
	equal(t, "the number of different challenges", len(challenges), 2)
	equal(t, "the runner afterwards", s.sh(t, "echo $PPID"), worker)

	// Another process at the socket's path gets no signature to pass on.
	noError(t, os.Remove(socket))
	other, err := net.Listen("unix", socket)
	noError(t, err)
	defer other.Close()
	noError(t, os.Chmod(socket, 0o777))
	relay.Cut()
	conn, err := other.Accept()
	noError(t, err)
	defer conn.Close()
	_, _ = conn.Write(append([]byte{1}, make([]byte, 32)...))
	n, _ := conn.Read(make([]byte, 1))
	equal(t, "the bytes that it got", n, 0)
	equal(t, "whether the job is lost", s.readJob(t, id).Lost, true)
	sleeper.awaitCount(t, 0)
}

// BenchmarkJobAfterLostLink measures the time from a link's return to a job's new output. It should be under 2 s.
func BenchmarkJobAfterLostLink(b *testing.B) {
	for name, k := range relayedKinds {
		b.Run(name, func(b *testing.B) {
			s, relay := k(b)
			id := start(b, s, spawnOn).startJob(b, "while :; do echo tick; sleep 0.02; done")
			read := func() string { return s.call(b, jobOutput, input{"job": id, "wait": 0}).Output }
			var times []time.Duration
			for b.Loop() {
				relay.Refuse()
				relay.Cut()
				time.Sleep(2*time.Second + rand.N(time.Second)) // The gateway's retries are at their slowest by now.
				read()
				relay.Restore()
				times = append(times, timed(func() { eventually(b, "the job is readable", func() bool { return read() != "" }) }))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(times), "readable-ms")
		})
	}
}
