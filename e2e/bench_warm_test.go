package e2e

import (
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// BenchmarkWarmCreate compares the time from a create to a command's output, with a full pool,
// with that of docker run -d and one docker exec. The two take turns, and neither waits on a refill.
func BenchmarkWarmCreate(b *testing.B) {
	d := engine(b)
	image := d.Import(b, rig.Tools)
	g := serveTemplate(b, image, "user: 1000", "warm: 2", spawnOn)
	var through, without []time.Duration
	for b.Loop() {
		for range 15 {
			pool := g.awaitWarm(b, 2)
			var id string
			without = append(without, timed(func() {
				id = d.CLI(b, "run", "-d", "--network", "none", "--user", "1000", image, "sleep", "86400")
				equal(b, "the output", d.CLI(b, "exec", id, "sh", "-c", "echo ok"), "ok")
			}))
			d.CLI(b, "rm", "-f", id)
			var s *sandbox
			through = append(through, timed(func() {
				s = g.createSmall(b, "timed")
				equal(b, "the output", s.sh(b, "echo ok"), "ok\n")
			}))
			s.cameFrom(b, pool)
			g.cli(b, "sandbox", "rm", s.name)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(through), "gateway-ms")
	b.ReportMetric(medianMillis(without), "direct-ms")
	b.ReportMetric(medianMillis(without)/medianMillis(through), "times-faster")
}
