package e2e

import "testing"

// BenchmarkSpawnCheck does the same work in two sandboxes, of which one has the
// check. They take turns, so that a change in the machine's load falls on both.
func BenchmarkSpawnCheck(b *testing.B) {
	for _, work := range []struct {
		name, script string
		turns        int
	}{
		{"build", "make -s -B test", 51},
		{"2000 tiny processes", "for i in $(seq 2000); do /bin/true; done", 9},
	} {
		b.Run(work.name, func(b *testing.B) {
			checked, plain := start(b, onToolchains(b), spawnOn), start(b, onToolchains(b), spawnOff)
			checked.putProject(b, 10)
			plain.putProject(b, 10)
			ms := inTurns(b, work.turns, rival{1, func() { checked.sh(b, work.script) }}, rival{1, func() { plain.sh(b, work.script) }})
			b.ReportMetric(ms[0], "on-ms")
			b.ReportMetric(ms[1], "off-ms")
			b.ReportMetric(100*(ms[0]/ms[1]-1), "%-slower")
		})
	}
}
