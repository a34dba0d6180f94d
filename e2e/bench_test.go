package e2e

import (
	"slices"
	"testing"
	"time"
)

// spawnOn makes sure that no figure is taken without the spawn check. The
// default policy and the record are always on.
const spawnOn = "spawn_check: require"

// onBoth runs a benchmark on a container and on an SSH host, with every door open.
func onBoth(b *testing.B, bench func(*testing.B, *sandbox, ways)) {
	for _, place := range []struct {
		name string
		kind kind
	}{{"docker", onDocker}, {"ssh", onSSH}} {
		b.Run(place.name, func(b *testing.B) {
			s := place.kind(b)
			w := serveWays(b, s, spawnOn)
			s.sh(b, "true")
			bench(b, s, w)
		})
	}
}

// A rival is one way to do some work.
type rival struct {
	calls int // in each turn
	work  func()
}

// inTurns returns each rival's median time in milliseconds. They take turns, so
// that a change in the machine's load falls on all. A quick one needs several
// calls a turn, since its first competes with what the last rival left to clean up.
func inTurns(b *testing.B, turns int, rivals ...rival) (medians []float64) {
	times := make([][]time.Duration, len(rivals))
	for b.Loop() {
		for range turns {
			for i, r := range rivals {
				for range r.calls {
					times[i] = append(times[i], timed(r.work))
				}
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, each := range times {
		medians = append(medians, medianMillis(each))
	}
	return medians
}

// sideBySide reports the median time of each way to do some work, and the ratio.
func sideBySide(b *testing.B, gateway, direct func()) {
	gateway()
	direct()
	ms := inTurns(b, 12, rival{1, direct}, rival{10, gateway})
	b.ReportMetric(ms[0], "direct-ms")
	b.ReportMetric(ms[1], "gateway-ms")
	b.ReportMetric(ms[0]/ms[1], "times-faster")
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func medianMillis(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
