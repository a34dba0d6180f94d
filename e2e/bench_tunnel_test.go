package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// BenchmarkTunnel has curl fetch from one server through the tunnel and directly. The gateway
// handles each plain HTTP request, but only relays the bytes of HTTPS, which is what registries use.
func BenchmarkTunnel(b *testing.B) {
	large := make([]byte, 1<<20)
	answer := func(w http.ResponseWriter, r *http.Request) {
		for i := 0; r.URL.Path == "/large" && i < 100; i++ {
			_, _ = w.Write(large)
		}
	}
	plain, secure := registry(b, false, answer), registry(b, true, answer)
	// The tunnel needs a sandbox with no network: a runner that can reach a loopback server takes it for its own, and skips the gateway.
	direct := start(b, &sandbox{name: "box", dir: rig.Dir(b)}, "local: {network: host}")
	tunnelled := start(b, onLocal(b), fmt.Sprintf("allow_hosts: [%q, %q]", plain, secure))
	for _, load := range []struct{ name, url string }{
		{"http/100MiB", "http://" + plain + "/large"},
		{"http/500requests", "http://" + plain + "/[1-500]"},
		{"https/100MiB", "https://" + secure + "/large"},
		{"https/500requests", "https://" + secure + "/[1-500]"},
	} {
		b.Run(load.name, func(b *testing.B) {
			curl := func(s *sandbox) rival {
				script := fmt.Sprintf("curl -fsSk '%s' >/dev/null", load.url)
				return rival{1, func() { s.sh(b, script) }}
			}
			ms := inTurns(b, 9, curl(direct), curl(tunnelled))
			b.ReportMetric(ms[0], "direct-ms")
			b.ReportMetric(ms[1], "tunnel-ms")
			b.ReportMetric(ms[1]/ms[0], "times-as-long")
		})
	}
}
