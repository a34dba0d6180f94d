package e2e

import "testing"

// BenchmarkCallWithCheckpoints compares a call that discards nothing in a sandbox that has automatic checkpoints with one that has none.
func BenchmarkCallWithCheckpoints(b *testing.B) {
	call := func(s *sandbox) rival {
		work := func() { s.sh(b, "ls; git --version") }
		work() // The first call waits for the runner, and for the first checkpoint.
		return rival{5, work}
	}
	ms := inTurns(b, 20, call(start(b, onLocal(b), autoCheckpoints)), call(start(b, onLocal(b))))
	b.ReportMetric(ms[0], "on-ms")
	b.ReportMetric(ms[1], "off-ms")
	b.ReportMetric(ms[0]/ms[1], "times-as-long")
}
