package e2e

import (
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// BenchmarkPodCall compares sandbox_bash over HTTP with kubectl exec in the same Pod.
func BenchmarkPodCall(b *testing.B) {
	n := cluster.Shared(b, engine).Namespace(b)
	pod := n.Run(b, rig.Tools)
	s := start(b, inPod(n, pod, n.Kubeconfig), spawnOn)
	sideBySide(b, s.callsTrue(b), func() { n.Kubectl(b, "exec", pod, "--", "bash", "-c", "/bin/true") })
}
