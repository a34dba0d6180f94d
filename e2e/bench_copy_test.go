package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// BenchmarkSCP compares scp of a gigabyte through the gateway with scp straight to the same host.
func BenchmarkSCP(b *testing.B) {
	s, dir := onSSH(b), rig.Dir(b)
	w := serveWays(b, s, spawnOn)
	noError(b, os.WriteFile(dir+"/large", []byte(strings.Repeat(logBlock(), blocks)), 0o644))
	// Each copy makes a new file, since replacing one has ext4 write it to the disk at once.
	scp := func(b *testing.B, by way, from, to string) func() {
		return func() {
			s.sh(b, "rm -f copy")
			noError(b, os.RemoveAll(dir+"/copy"))
			equal(b, "the result", finish(b, by.copier(b, dir, "scp", from, to)), outcome{})
		}
	}
	scp(b, w.direct, "large", "box:"+s.path("large"))()
	for _, c := range []struct{ name, from, to string }{{"in", "large", "box:" + s.path("copy")}, {"out", "box:" + s.path("large"), "copy"}} {
		b.Run(c.name, func(b *testing.B) {
			againstDirect(b, scp(b, w.direct, c.from, c.to), []string{"gateway"}, scp(b, w.sshDoor, c.from, c.to))
			b.ReportMetric(megabytesIn(b, s.gateway.cmd.Process.Pid, "status", "VmHWM"), "gateway-peak-MB")
		})
	}
}
