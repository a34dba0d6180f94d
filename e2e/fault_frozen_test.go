package e2e

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestNothingStartsOnAnOldLink(t *testing.T) {
	t.Parallel()
	sshd := rig.NewSSHD(t)
	relay := rig.NewRelay(t, sshd.Addr)
	s := start(t, onHost(t, sshd, sshd.User, relay.Port))
	// The name is long so that a request stands out from a keepalive.
	name := strings.Repeat("f", 200)
	for _, kind := range []string{"command", "edit", "remove", "upload"} {
		s.put(t, name, "before")
		oldRunner := strings.TrimSpace(s.sh(t, "echo $PPID"))
		var request *http.Request
		body, feed := io.Pipe()
		switch kind {
		case "command":
			request = s.toolRequest(t, "sandbox_bash", input{"command": "echo x >>" + name})
		case "edit":
			request = s.toolRequest(t, "sandbox_file_editor", input{"command": "insert", "path": s.path(name), "insert_line": 0, "new_str": "x"})
		case "remove":
			request = s.gateway.newRequest(t, "agent", "DELETE", s.route("files?path="+s.path(name)), nil)
		case "upload":
			request = s.gateway.newRequest(t, "agent", "PUT", s.route("files?path="+s.path(name)), body)
		}
		sentBefore := relay.Sent()
		answer := make(chan reply, 1)
		var frozen rig.Frozen
		if kind == "upload" { // It is under way, and only its end is held back.
			go func() { answer <- send(request) }()
			_, _ = feed.Write(make([]byte, 128<<10))
			eventually(t, "the upload has begun", func() bool { return relay.Sent() > sentBefore+128<<10 })
			frozen, sentBefore = relay.Freeze(), relay.Sent()
			_, _ = io.WriteString(feed, name+name)
			noError(t, feed.Close())
		} else {
			frozen = relay.Freeze()
			go func() { answer <- send(request) }()
		}
		eventually(t, "the request is sent", func() bool { return relay.Sent() > sentBefore+300 })
		frozen.Cut()
		(<-answer).refused(t, http.StatusBadGateway, "outcome is unknown")
		equal(t, "the file on the new link", s.get(t, name), "before")

		if kind == "upload" { // The cut may have come before its end, for which the old runner would wait.
			frozen.TellServer()
		}
		frozen.Thaw()
		s.await(t, "! kill -0 "+oldRunner+" || ! grep -qx before "+name+" || grep -q x "+name)
		if got := s.bash(t, "cat "+name).Output; got != "before" {
			t.Errorf("the old link's %s left the file as %s", kind, brief(got))
		}
	}
}

func TestTheGatewayKeepsTheDeadline(t *testing.T) {
	t.Parallel()
	// Keepalives would end these calls too, but in other words, and with every job.
	givesUp := func(t *testing.T, s *sandbox, request *http.Request) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		send(request.WithContext(ctx)).refused(t, http.StatusBadGateway, "does not answer", "outcome is unknown")
		equal(t, "the state", s.status(t).State, "down")
	}
	timed := input{"command": "true", "timeout": 0.5}
	t.Run("paused container", func(t *testing.T) {
		t.Parallel()
		d, s := engine(t), start(t, onBusybox(t))
		job := s.startJob(t, "sleep 600")
		d.CLI(t, "pause", s.container)
		givesUp(t, s, s.toolRequest(t, "sandbox_bash", timed))
		d.CLI(t, "unpause", s.container)
		s.sh(t, "true")
		equal(t, "the state afterwards", s.status(t).State, "ready")
		equal(t, "whether the job runs on", s.call(t, jobOutput, input{"job": job, "wait": 0}).job(t).Running, true)
	})
	t.Run("file on a frozen link", func(t *testing.T) {
		t.Parallel()
		sshd := rig.NewSSHD(t)
		relay := rig.NewRelay(t, sshd.Addr)
		s := start(t, onHost(t, sshd, sshd.User, relay.Port))
		s.put(t, "f", "kept")
		defer relay.Freeze().Thaw()
		givesUp(t, s, s.gateway.newRequest(t, "agent", "GET", s.route("files?path="+s.path("f")), nil))
		equal(t, "the file, on a new link", s.get(t, "f"), "kept")
	})
}
