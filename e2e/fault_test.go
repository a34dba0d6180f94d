package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// A mishap befalls a busy sandbox. mend, if it is set, is what an operator then does.
type mishap struct {
	strike, mend func()
	// gatewayDies leaves it to each client to word the error.
	gatewayDies bool
	// keepsRunner says that only the link breaks, so a job in a container or on a host goes on.
	keepsRunner bool
	// wipesTemp loses the notes that lead a runner to the temporary file of an
	// edit that was complete and not yet renamed.
	wipesTemp bool
}

// inSandbox is a mishap that a script causes. It dies of it too.
func inSandbox(t *testing.T, s *sandbox, script string) mishap {
	return mishap{strike: func() { s.bash(t, script+"; sleep 600") }}
}

func TestFaultKilledGateway(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"docker": onDocker, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := k(t)
			survive(t, s, mishap{
				strike:      func() { s.gateway.stop(t, syscall.SIGKILL) },
				mend:        func() { s.gateway.launch(t) },
				gatewayDies: true,
				keepsRunner: true,
			})
		})
	}
}

func TestFaultKilledRunner(t *testing.T) {
	t.Parallel()
	for where, k := range map[string]kind{"docker": onDocker, "ssh": onSSH} {
		for what, script := range map[string]string{
			"worker":     "kill -KILL $PPID",
			"supervisor": "kill -KILL " + supervisor,
			"both":       "kill -KILL $PPID " + supervisor,
			"terminated": "kill -TERM " + supervisor,
		} {
			t.Run(where+" "+what, func(t *testing.T) {
				t.Parallel()
				s := k(t)
				survive(t, s, inSandbox(t, s, script))
			})
		}
	}
	t.Run("local worker", func(t *testing.T) {
		t.Parallel()
		s := onLocal(t)
		survive(t, s, inSandbox(t, s, "kill -KILL $PPID"))
	})
	t.Run("local first process", func(t *testing.T) {
		t.Parallel()
		s := onLocal(t)
		survive(t, s, mishap{strike: func() {
			started := childrenOf(t, s.gateway.cmd.Process.Pid)
			equal(t, "the number of the gateway's children", len(started), 1)
			noError(t, syscall.Kill(started[0], syscall.SIGKILL))
		}})
	})
}

func TestFaultKilledContainer(t *testing.T) {
	t.Parallel()
	d, s := engine(t), onDocker(t)
	survive(t, s, mishap{
		strike: func() { d.CLI(t, "kill", s.container) },
		mend:   func() { d.CLI(t, "start", s.container) },
	})
}

func TestFaultKilledSSHD(t *testing.T) {
	t.Parallel()
	t.Run("the connection's process", func(t *testing.T) {
		t.Parallel()
		s := onSSH(t)
		m := inSandbox(t, s, `p=`+supervisor+`
			until grep -q ^sshd /proc/$p/comm; do p=$(cut -d' ' -f4 /proc/$p/stat) || exit; done
			kill -KILL $p`)
		m.keepsRunner = true
		survive(t, s, m)
	})
	t.Run("the whole host", func(t *testing.T) {
		t.Parallel()
		s := onSSH(t)
		survive(t, s, mishap{strike: s.sshd.Stop, mend: func() { s.sshd.Start(t) }, wipesTemp: true})
	})
}

func TestFaultBlackholedLink(t *testing.T) {
	t.Parallel()
	sshd := rig.NewSSHD(t)
	relay := rig.NewRelay(t, sshd.Addr)
	survive(t, onHost(t, sshd, sshd.User, relay.Port), mishap{strike: relay.Blackhole, mend: relay.Restore, keepsRunner: true})
}

// survive strikes s while each door runs a command, and a job, an upload and
// edits are under way.
func survive(t *testing.T, s *sandbox, m mishap) {
	w := serveWays(t, s, "lock: unlocked")
	s.seedRepository(t)
	s.script(t, "push.sh", pushTopic)
	s.gateway.cli(t, "lock", s.name)
	s.sh(t, "mkdir files runs")
	s.put(t, "files/uploaded", "before")
	filler := strings.Repeat("a line that no edit touches\n", 1<<15)
	s.put(t, "files/edited", filler+"edits: 0.")

	sleepers := newSleeper()
	script := "echo ran >>runs/%s; " + sleepers.script()
	ends := map[string]<-chan ending{}
	doors := s.callers(t, w)
	for name, call := range doors {
		ends[name] = inBackground(func() ending { return call(fmt.Sprintf(script, name)) })
	}
	job := s.startJob(t, fmt.Sprintf(script, "job"))
	sleepers.awaitCount(t, len(doors)+1)
	ends["upload"] = s.uploadForever(t, "files/uploaded")
	var edits int
	ends["edit"] = s.editUntilStruck(t, "files/edited", &edits, m.strike)

	for name, end := range ends {
		got := <-end
		switch {
		case name == "edit" && got == ending{}: // The fault fell between two edits.
		case m.gatewayDies && (name == "ssh" || name == "docker"): // These may say nothing.
			equal(t, name+"'s exit code", got.code, 255)
		case m.gatewayDies && (got.code == 0 || got.text == ""):
			t.Errorf("%s ended with %+v, want a failure", name, got)
		case !m.gatewayDies && (got.code != 125 || !strings.Contains(got.text, "sandbox box")):
			t.Errorf("%s ended with %+v, want 125 and the sandbox's name", name, got)
		case !m.gatewayDies && name != "edit":
			contains(t, name+"'s error", got.text, "was lost", "outcome is unknown")
		}
	}
	jobLasts := m.keepsRunner && (s.container != "" || s.pod != "" || s.sshd != nil)
	if m.gatewayDies && jobLasts {
		sleepers.awaitCount(t, 1)
	} else if m.gatewayDies {
		sleepers.awaitCount(t, 0) // Now, since the next gateway's runner would end them too.
	}
	if m.mend != nil {
		m.mend()
	}

	if m.gatewayDies {
		w.sshDoor.SSH.Port = s.gateway.sshDoorPort(t)
		doors = s.callers(t, w)
	}
	switch {
	case jobLasts:
		s.awaitLink(t)
		sleepers.awaitCount(t, 1)
		equal(t, "the job's stop", s.call(t, jobStop, input{"job": job}).job(t), jobState{Job: job, result: result{ExitCode: 137}})
	case m.gatewayDies:
		s.call(t, jobOutput, input{"job": job}).refused(t, 404, "ends with the gateway")
	default:
		equal(t, "whether the job is lost", s.readJob(t, job).Lost, true)
	}
	for name, call := range doors {
		equal(t, "the next call's exit code at "+name, call("true").code, 0)
	}
	s.bash(t, pushTopic).denied(t, "forbid_git_push")
	contains(t, "a hidden push's stderr", s.bash(t, "./push.sh").Error, "forbid_git_push")
	equal(t, "the remote", s.remoteRefs(t), "main First commit\n")

	sleepers.awaitCount(t, 0)
	equal(t, "the runs", s.sh(t, "cat runs/*"), strings.Repeat("ran\n", len(doors)+1))
	equal(t, "the uploaded file", s.get(t, "files/uploaded"), "before")
	// The edit that failed may have been made.
	if got := s.get(t, "files/edited"); got != fmt.Sprintf("%sedits: %d.", filler, edits+1) {
		equal(t, "the edited file", got, fmt.Sprintf("%sedits: %d.", filler, edits))
	}
	if m.wipesTemp {
		s.sh(t, fmt.Sprintf("find files -name '.*.tmp' -size %dc -delete", len(filler)+len(fmt.Sprintf("edits: %d.", edits+1))))
	}
	equal(t, "the files", s.sh(t, "ls -A files"), "edited\nuploaded\n")
}

func (g *gateway) sshDoorPort(t testing.TB) int {
	t.Helper()
	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(g.read("state/address.json")), &address))
	door, err := net.ResolveTCPAddr("tcp", address.SSH)
	noError(t, err)
	return door.Port
}

// childrenOf lists the children of a process on this machine.
func childrenOf(t testing.TB, pid int) (children []int) {
	t.Helper()
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	if len(files) == 0 {
		rig.Lacks(t, "this system's /proc does not list children")
	}
	for _, file := range files {
		text, _ := os.ReadFile(file) // A thread may have ended.
		for field := range strings.FieldsSeq(string(text)) {
			child, err := strconv.Atoi(field)
			noError(t, err)
			children = append(children, child)
		}
	}
	return children
}
