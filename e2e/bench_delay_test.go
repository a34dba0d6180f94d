package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// BenchmarkDelay works on an SSH host that is 50 ms away. It reports how many round trips a warm call
// takes, and the speed of bulk data as a part of that of ssh, whose login is not counted.
func BenchmarkDelay(b *testing.B) {
	const (
		roundTrip = 50 * time.Millisecond
		megabytes = 100
	)
	sshd := rig.NewSSHD(b)
	relay := rig.NewDistantRelay(b, fmt.Sprint("127.0.0.1:", sshd.Port), roundTrip)
	s := onHost(b, sshd, sshd.User, relay.Port)
	w := serveWays(b, s, spawnOn)
	direct := wayBySSH(b, sshd.User.Name, relay.Port, sshd.IdentityFile, s.dir)
	block := logBlock()
	s.put(b, "block", block)
	size := megabytes * len(block)

	// compare takes the time of an empty command off direct's, since the gateway is already logged in.
	compare := func(b *testing.B, work func(), names []string, others ...func()) {
		rivals := []rival{{3, func() { noError(b, direct.python(b, "true").Run()) }}, {1, work}}
		for _, other := range others {
			rivals = append(rivals, rival{1, other})
		}
		ms := inTurns(b, 3, rivals...)
		directMs := ms[1] - ms[0] + roundTrip.Seconds()*1000
		b.ReportMetric(float64(size)/1e3/directMs, "direct-MB/s")
		for i, name := range names {
			b.ReportMetric(directMs/ms[i+2], name+"/direct")
		}
	}
	b.Run("call", func(b *testing.B) {
		ms := inTurns(b, 20, rival{1, s.callsTrue(b)})
		b.ReportMetric(ms[0]/1000/roundTrip.Seconds(), "round-trips")
	})
	b.Run("output", func(b *testing.B) {
		script := "cat" + strings.Repeat(" block", megabytes)
		by := func(w way) func() { return func() { drainsBytes(b, w.python(b, script), size) } }
		compare(b, by(direct), []string{"docker-door", "ssh-door", "http-door"},
			by(w.dockerDoor), by(w.sshDoor), func() { s.drainsStreamBytes(b, script, size) })
	})
	b.Run("file-in", func(b *testing.B) {
		content := strings.Repeat(block, megabytes)
		compare(b, func() {
			equal(b, "the result", direct.feed(b, content, "sh", "-c", `cat >"$0"`, s.path("direct")), outcome{})
		}, []string{"gateway"}, func() { s.file(b, "PUT", "large", strings.NewReader(content)).ok(b) })
		equal(b, "the size", s.sh(b, "cmp direct large && wc -c <large && rm direct large"), strconv.Itoa(size)+"\n")
	})
}
