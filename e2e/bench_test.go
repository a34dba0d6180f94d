package e2e

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkWarmCall compares sandbox_bash over HTTP with the process that a
// client with no gateway starts for each command. Both run /bin/true in a shell
// in the same sandbox.
func BenchmarkWarmCall(b *testing.B) {
	b.Run("docker", func(b *testing.B) {
		s := start(b, onDocker(b))
		d := engine(b)
		sideBySide(b, func() { s.sh(b, "/bin/true") }, func() {
			noError(b, d.Command("exec", "-w", s.dir, "--", s.container, "sh", "-c", "/bin/true").Run())
		})
	})
	b.Run("ssh", func(b *testing.B) {
		s := start(b, onSSH(b))
		sideBySide(b, func() { s.sh(b, "/bin/true") }, func() {
			noError(b, s.sshd.Command(s.sshd.User, "cd "+s.dir+" && /bin/true").Run())
		})
	})
}

// sideBySide reports the median time of each way to do some work, and the ratio.
// They take turns, so that a change in the machine's load falls on both. Each
// turn of the gateway is several calls, since the first competes with what the
// direct way leaves to clean up.
func sideBySide(b *testing.B, gateway, direct func()) {
	const turns, calls = 20, 10
	gateway()
	direct()
	var through, without []time.Duration
	for b.Loop() {
		for range turns {
			without = append(without, timed(direct))
			for range calls {
				through = append(through, timed(gateway))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(through), "gateway-ms")
	b.ReportMetric(medianMillis(without), "direct-ms")
	b.ReportMetric(medianMillis(without)/medianMillis(through), "times-faster")
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func medianMillis(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
