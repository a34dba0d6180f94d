package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// How soon the loss is noticed follows from the keepalive settings, which backends/ssh tests.
func TestHalfOpenConnection(t *testing.T) {
	t.Parallel()
	sshd := rig.NewSSHD(t)
	relay := rig.NewRelay(t, sshd.Addr)
	s := start(t, onHost(t, sshd, sshd.User, relay.Port))
	s.sh(t, "true")
	live := s.stream(t, input{"command": "echo ran >>count; echo started; sleep 600"})
	live.next(t)
	equal(t, "the connections", relay.Connections(), 1)

	relay.Blackhole()
	relay.Restore()
	_, _, last := live.rest(t)
	equal(t, "the lost command's exit code", last.ExitCode, 125)
	contains(t, "the cause", last.Error, "was lost")
	equal(t, "the runs", s.sh(t, "cat count"), "ran\n")
}

func TestLoginEnvironment(t *testing.T) {
	t.Parallel()
	runOn(t, "tcsh", func(t testing.TB) *sandbox {
		rig.Need(t, rig.Tcsh)
		sshd := rig.NewSSHD(t)
		return onHost(t, sshd, sshd.TcshUser, sshd.Port)
	}, func(t *testing.T, s *sandbox) {
		equal(t, "the result", s.bash(t, "x=$("+rig.ProfileTool+"); echo $x").ok(t).result, result{Output: rig.ProfileTool + "\n"})
	})
	runOn(t, "read once", func(t testing.TB) *sandbox {
		s := onSSH(t)
		writeFile(t, s.sshd.User.Home+"/.profile", "echo Welcome; echo Welcome >&2; echo read >>$HOME/reads; export FROM=profile\n")
		return s
	}, func(t *testing.T, s *sandbox) {
		for range 3 {
			equal(t, "the result", s.bash(t, `echo $FROM; cat "$HOME/reads"`).ok(t).result, result{Output: "profile\nread\n"})
		}
	})
}

func TestHostGoesAway(t *testing.T) {
	t.Parallel()
	s := start(t, onSSH(t))
	s.sh(t, "true")
	down := func() bool { return s.status(t).State == "down" }

	s.sshd.Stop()
	eventually(t, "the sandbox is down", down)
	s.bash(t, "touch ran").refused(t, http.StatusBadGateway, "refused")
	s.sshd.Start(t)
	equal(t, "the workspace", s.sh(t, "ls -A"), "")

	s.sshd.ChangeHostKey(t)
	eventually(t, "the sandbox is down", down)
	s.bash(t, "true").refused(t, http.StatusBadGateway, "host key", "known_hosts")
}

func TestRefusedKey(t *testing.T) {
	t.Parallel()
	s, stranger := onSSH(t), rig.NewKey(t)
	s.settings[0] = strings.Replace(s.settings[0], s.sshd.IdentityFile, stranger, 1)
	start(t, s).bash(t, "true").refused(t, http.StatusBadGateway, stranger)
}
