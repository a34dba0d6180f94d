package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// TestNothingLeaks is not parallel, since it would starve the other tests.
func TestNothingLeaks(t *testing.T) {
	const calls, callers = 20_000, 8
	s := inContainer(t, rig.Tools) // The race detector would slow the runner too much for so many calls.
	w := serveWays(t, s)
	s.sh(t, "true")

	// What is made once, at first use, is no leak.
	t.Run("warm up", func(t *testing.T) {
		v := newVisitor(t, s, w, "warm")
		for _, e := range errands {
			e.do(v)
		}
	})
	before := s.usage(t)
	eventually(t, "the gateway is at rest", func() bool {
		last := before
		time.Sleep(500 * time.Millisecond)
		before = s.usage(t)
		return before == last
	})

	var deck []errand
	for _, e := range errands {
		deck = append(deck, slices.Repeat([]errand{e}, e.share)...)
	}
	var made atomic.Int64
	t.Run("mixed calls", func(t *testing.T) {
		var all sync.WaitGroup
		for i := range callers {
			v, random := newVisitor(t, s, w, strconv.Itoa(i)), rand.New(rand.NewPCG(1, uint64(i)))
			all.Go(func() {
				for made.Load() < calls && !t.Failed() {
					e := deck[random.IntN(len(deck))]
					e.do(v)
					made.Add(e.calls)
				}
			})
		}
		all.Wait()
	})

	after := s.usage(t)
	defer func() { t.Logf("%d calls took %+v to %+v", made.Load(), before, after) }()
	eventually(t, "all is back where it began", func() bool {
		after = s.usage(t)
		return after.goroutines <= before.goroutines && after.descriptors <= before.descriptors &&
			after.sandboxDescriptors <= before.sandboxDescriptors && after.processes == before.processes && after.files <= before.files
	})
	lacks(t, "serve's log", s.gateway.log(), "sandbox is down") // A new runner would hide the old one's leaks.
}

// usage is what the gateway and its container hold. files are those in /tmp.
type usage struct{ goroutines, descriptors, processes, sandboxDescriptors, files int }

func (s *sandbox) usage(t testing.TB) (u usage) {
	t.Helper()
	req := s.gateway.newRequest(t, "operator", "GET", "/metrics", nil)
	req.Close = true
	metrics := send(req).ok(t).body
	for name, value := range map[string]*int{"go_goroutines": &u.goroutines, "process_open_fds": &u.descriptors} {
		found := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindSubmatch(metrics)
		if found == nil {
			t.Fatalf("the metrics lack %s", name)
		}
		*value, _ = strconv.Atoi(string(found[1]))
	}
	// Go opens its poller's two descriptors once, at a time of its own choosing, so they do not count.
	const count = `set -- /proc/[0-9]*; echo $#
		set -- /proc/[0-9]*/fd/*
		for fd; do
			case $fd:$(readlink "$fd") in /proc/$$/* | *eventpoll* | *eventfd*) ;; *) echo ;; esac
		done | wc -l
		find /tmp | wc -l`
	_, err := fmt.Sscan(engine(t).CLI(t, "exec", s.container, "sh", "-c", count), &u.processes, &u.sandboxDescriptors, &u.files)
	noError(t, err)
	return u
}

// An errand is a few calls that belong together. share is how often it is drawn.
type errand struct {
	share int
	calls int64
	do    func(visitor)
}

// lingering has a child to leave behind.
const lingering = "sleep 600 & echo ready; wait"

var errands = []errand{
	{8, 1, func(v visitor) { v.want(v.run(input{"command": "echo hi; exit 3"}), 3, "hi") }},
	{4, 1, func(v visitor) { v.want(v.run(input{"command": "cat", "stdin": "hi"}), 0, "hi") }},
	{4, 1, func(v visitor) { v.want(v.run(input{"command": "export A=hi; echo $A", "session": v.name}), 0, "hi") }},
	{12, 1, func(v visitor) { v.want(v.run(input{"command": pushMain}), 126, "") }},
	{4, 1, func(v visitor) { v.want(v.run(input{"command": "true", "cwd": "/nowhere"}), 400, "/nowhere") }},
	{1, 1, func(v visitor) { v.want(v.run(input{"command": lingering, "timeout": 0.02}), 124, "timed out") }},
	{1, 1, func(v visitor) { v.abandon("POST", "sandbox_bash", input{"command": lingering}.reader(v.t)) }},
	{1, 2, func(v visitor) {
		job := v.tool("sandbox_bash", input{"command": "echo hi", "background": true})
		equal(v.t, "whether the job is lost", v.tool(jobOutput, input{"job": job.job(v.t).Job, "wait": 60}).job(v.t).Lost, false)
	}},
	{1, 2, func(v visitor) {
		job := v.tool("sandbox_bash", input{"command": lingering, "background": true})
		equal(v.t, "whether the job runs", v.tool(jobStop, input{"job": job.job(v.t).Job}).job(v.t).Running, false)
	}},
	{8, 6, func(v visitor) {
		path := v.s.path(v.name)
		edit := input{"command": "str_replace", "path": path, "old_str": "old", "new_str": "new"}
		v.want(v.request("PUT", "files?path="+path, strings.NewReader("old")).ending(), 0, "")
		v.want(v.tool("sandbox_file_editor", edit).ending(), 0, "new")
		v.want(v.tool("sandbox_file_editor", edit).ending(), 400, "")
		equal(v.t, "the file", string(v.request("GET", "files?path="+path, nil).body), "new")
		v.want(v.request("DELETE", "files?path="+path, nil).ending(), 0, "")
		v.want(v.request("GET", "files?path="+path, nil).ending(), 404, "")
	}},
	{1, 1, func(v visitor) { v.abandon("GET", "files?path=/usr/bin/git", nil) }},
	{1, 1, func(v visitor) {
		body, feed := io.Pipe()
		go func() {
			_, _ = feed.Write(make([]byte, 64<<10))
			feed.CloseWithError(errors.New("unplugged"))
		}()
		v.want(v.request("PUT", "files?path=/tmp/broken", body).ending(), -1, "")
	}},

	{3, 1, func(v visitor) { v.want(v.mcp.ending(v.t.Context(), input{"command": "echo hi"}), 0, "hi") }},
	{2, 1, func(v visitor) { v.want(v.mcp.ending(v.t.Context(), input{"command": pushMain}), 125, "denied") }},
	{1, 1, func(v visitor) {
		ctx, cancel := context.WithTimeout(v.t.Context(), 30*time.Millisecond)
		defer cancel()
		v.want(v.mcp.ending(ctx, input{"command": lingering}), -1, "deadline")
	}},

	{4, 1, func(v visitor) { v.want(v.overSSH("echo hi"), 0, "hi") }},
	{4, 1, func(v visitor) { v.want(v.overSSH(pushMain), 126, "denied") }},
	{1, 1, func(v visitor) {
		conn := v.dialSSH()
		defer conn.Close()
		session, err := conn.NewSession()
		noError(v.t, err)
		stdout, err := session.StdoutPipe()
		noError(v.t, errors.Join(err, session.Start(lingering)))
		v.awaitLine(stdout)
	}},

	{3, 1, func(v visitor) { v.want(v.overDocker("echo hi"), 0, "hi") }},
	{2, 1, func(v visitor) { v.want(v.overDocker(pushMain), 126, "denied") }},
	{1, 1, func(v visitor) {
		_, attached := attachExec(v.t, v.docker, v.s.name, "sh", "-c", lingering)
		defer attached.Close()
		v.awaitLine(attached.Reader)
	}},
}
