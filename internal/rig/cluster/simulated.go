package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
)

const simulatedLabel = "sandgate.test/simulated"

// SimulateNodes adds nodes of 110 Pods each for the length of the test, and returns their label as KEY=VALUE.
// Their Pods have no containers, so a thousand fit on one machine: each exec is a process of this
// machine, which sees its files as the user nobody, in a PID namespace of its own. It skips the test on a real cluster.
func (c *Cluster) SimulateNodes(t testing.TB, count int) (label string) {
	t.Helper()
	c.NeedStandIn(t)
	group := strings.ToLower(rand.Text()[:8])
	for i := range count {
		name := fmt.Sprint("simulated-", group, "-", i)
		check(t, c.node.register(t.Context(), name, func(node *corev1.Node) {
			node.Labels[simulatedLabel] = group
			// Pods that do not ask for these nodes stay away.
			node.Spec.Taints = []corev1.Taint{{Key: simulatedLabel, Effect: corev1.TaintEffectPreferNoSchedule}}
		}))
		t.Cleanup(func() {
			check(t, core[corev1.Node, corev1.NodeList](c.Client, "nodes").Delete(context.Background(), name, metav1.DeleteOptions{}))
		})
	}
	return simulatedLabel + "=" + group
}

func (w *worker) simulated() bool { return w.pod.Spec.NodeName != NodeName }

// simulate reports the Pod as running, and waits for the end of ctx.
func (w *worker) simulate(ctx context.Context) {
	w.mu.Lock()
	status := &w.pod.Status
	for i := range status.InitContainerStatuses {
		setState(&status.InitContainerStatuses[i], corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}})
	}
	for i := range status.ContainerStatuses {
		setState(&status.ContainerStatuses[i], corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
	}
	status.Phase = corev1.PodRunning
	w.report(ctx)
	w.mu.Unlock()
	<-ctx.Done()
}

// A processExecutor runs a simulated Pod's commands. One ends when its input does, and not with the Pod.
type processExecutor struct{}

func (processExecutor) ExecInContainer(_ context.Context, _, _, _ string, argv []string,
	stdin io.Reader, stdout, stderr io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	cmd := exec.Command("unshare", append([]string{"--pid", "--fork", "--mount-proc", "--setuid=65534", "--setgid=65534"}, argv...)...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer input.Close()
		if stdin != nil {
			_, _ = io.Copy(input, stdin)
		}
	}()
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitError(exit.ExitCode())
	}
	return err
}
