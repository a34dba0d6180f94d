package e2e

import (
	"testing"
	"time"
)

// BenchmarkSpawnCheck does the same work in two sandboxes, of which one has the
// check. They take turns, so that a change in the machine's load falls on both.
func BenchmarkSpawnCheck(b *testing.B) {
	for _, work := range []struct{ name, script string }{
		{"build", "make -s -B test"},
		{"2000 tiny processes", "for i in $(seq 2000); do /bin/true; done"},
	} {
		b.Run(work.name, func(b *testing.B) {
			const turns = 9
			checked, plain := start(b, onToolchains(b), "spawn_check: require"), start(b, onToolchains(b), spawnOff)
			checked.putProject(b, 10)
			plain.putProject(b, 10)
			var on, off []time.Duration
			for b.Loop() {
				for range turns {
					on = append(on, timed(func() { checked.sh(b, work.script) }))
					off = append(off, timed(func() { plain.sh(b, work.script) }))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(on), "on-ms")
			b.ReportMetric(medianMillis(off), "off-ms")
			b.ReportMetric(100*(medianMillis(on)/medianMillis(off)-1), "%-slower")
		})
	}
}
