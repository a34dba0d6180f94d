package e2e

import (
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// BenchmarkRunStart compares the whole life of sandgate run -- true, in a local sandbox, with that of docker run --rm.
func BenchmarkRunStart(b *testing.B) {
	s, d := localSite(b), engine(b)
	image := d.Import(b, rig.Tools)
	run := func() { equal(b, "the outcome", finish(b, s.run(b, "true")), outcome{}) }
	docker := func() { d.CLI(b, "run", "--rm", "--network", "none", image, "true") }
	run()
	docker()
	ms := inTurns(b, 12, rival{1, docker}, rival{1, run})
	b.ReportMetric(ms[0], "docker-ms")
	b.ReportMetric(ms[1], "run-ms")
	b.ReportMetric(ms[1]/ms[0], "times-as-long")
}
