package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// A podFleet is a gateway under the chart's Role, and its sandboxes on simulated nodes. Each has a real runner.
type podFleet struct {
	*gateway
	namespace *cluster.Namespace
	sandboxes []*sandbox
}

func newPodFleet(b *testing.B, c *cluster.Cluster, nodes, runner string) *podFleet {
	n, workspace := c.Namespace(b), rig.Dir(b)
	noError(b, os.Chmod(workspace, 0o777))
	return &podFleet{namespace: n, gateway: serve(b, setup{agent: []string{"templates: [small]"}, settings: []string{
		"limits: {max_sandboxes_per_client: 1000}",
		fmt.Sprintf("templates: [{name: small, image: simulated, working_dir: %q, runner_path: %q, %s, stop_after: 2h, kubernetes: {kubeconfig: %q, node_selector: [%q]}}]",
			workspace, runner, spawnOn, underChartRole(b, n), nodes),
	}})}
}

// sixteenAtOnce calls do for each sandbox.
func sixteenAtOnce(b *testing.B, sandboxes []*sandbox, do func(*sandbox)) {
	var all sync.WaitGroup
	for first := range 16 {
		all.Go(func() {
			for i := first; i < len(sandboxes) && !b.Failed(); i += 16 {
				do(sandboxes[i])
			}
		})
	}
	if all.Wait(); b.Failed() {
		b.FailNow()
	}
}

// growTo creates sandboxes, runs a command in each, and returns the gateway's memory.
func (f *podFleet) growTo(b *testing.B, size int) (megabytes float64) {
	old := len(f.sandboxes)
	for i := old; i < size; i++ {
		f.sandboxes = append(f.sandboxes, &sandbox{name: fmt.Sprint("box", i), gateway: f.gateway})
	}
	sixteenAtOnce(b, f.sandboxes[old:], func(s *sandbox) {
		f.createSmall(b, s.name)
		s.sh(b, "true")
	})
	return megabytesIn(b, f.cmd.Process.Pid, "status", "VmRSS")
}

// callsInTurn calls each of the sandboxes in turn.
func (f *podFleet) callsInTurn(b *testing.B) rival {
	next := 0
	return rival{100, func() {
		f.sandboxes[next%len(f.sandboxes)].sh(b, "/bin/true")
		next++
	}}
}

// processorSeconds is the processor time that a process has used.
func processorSeconds(t testing.TB, pid int) float64 {
	_, stat, _ := strings.Cut(readProc(pid, "stat"), ") ")
	var user, system float64
	_, err := fmt.Sscan(strings.Join(strings.Fields(stat)[11:13], " "), &user, &system)
	noError(t, err)
	return (user + system) / 100
}

// BenchmarkThousandPods compares a gateway of 1,000 sandboxes on Kubernetes with one of 10.
// It then watches the large one while it is idle, and restarts it.
func BenchmarkThousandPods(b *testing.B) {
	const size = 1000
	c, runner := cluster.Shared(b, engine), filepath.Join(rig.Dir(b), "sandgate-runner")
	nodes := c.SimulateNodes(b, size/100+1)
	build := exec.Command("go", "build", "-o", runner, "../cmd/sandgate-runner")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	equal(b, "the runner's build", finish(b, build), outcome{})

	few, many := newPodFleet(b, c, nodes, runner), newPodFleet(b, c, nodes, runner)
	figures := map[string]float64{"10-MB": few.growTo(b, 10)}
	figures["create-all-s"] = timed(func() {
		for _, step := range []int{size / 10, size / 2, size} {
			figures[fmt.Sprint(step, "-MB")] = many.growTo(b, step)
		}
	}).Seconds()

	ms := inTurns(b, 20, few.callsInTurn(b), many.callsInTurn(b))
	figures["10-ms"], figures[fmt.Sprint(size, "-ms")] = ms[0], ms[1]

	const idle = 65 * time.Second // The gateway looks at each sandbox once a minute.
	requests, used := len(many.namespace.Requests(b)), processorSeconds(b, many.cmd.Process.Pid)
	if requests < size {
		b.Fatalf("the audit log shows only %d requests", requests)
	}
	time.Sleep(idle)
	figures["idle-requests"] = float64(len(many.namespace.Requests(b)) - requests)
	figures["idle-%CPU"] = 100 * (processorSeconds(b, many.cmd.Process.Pid) - used) / idle.Seconds()
	figures["requests/create"] = float64(requests) / size

	figures["restart-s"] = timed(func() {
		many.stop(b, os.Interrupt)
		many.launch(b)
		sixteenAtOnce(b, many.sandboxes, func(s *sandbox) { s.sh(b, "true") })
	}).Seconds()
	figures["restart-peak-MB"] = megabytesIn(b, many.cmd.Process.Pid, "status", "VmHWM")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}
