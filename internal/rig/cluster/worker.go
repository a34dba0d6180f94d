package cluster

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sandgate/sandgate/internal/kube"
)

// A worker runs one Pod.
type worker struct {
	node *node
	api  *kube.Client
	uid  types.UID
	dir  string // holds the Pod's emptyDir volumes

	kill  func()        // ends the containers
	stop  func()        // ends the containers, and then deletes the Pod
	ended chan struct{} // closed when the containers are gone

	mu  sync.Mutex // guards pod.Status while the containers run
	pod *corev1.Pod
}

func (n *node) startWorker(ctx context.Context, pod *corev1.Pod) *worker {
	wanted, stop := context.WithCancel(ctx)
	alive, kill := context.WithCancel(wanted)
	w := &worker{
		node: n, api: n.plane.client.In(pod.Namespace), uid: pod.UID, dir: n.plane.path("pods/" + string(pod.UID)),
		kill: kill, stop: stop, ended: make(chan struct{}), pod: pod,
	}
	go func() {
		if pod.DeletionTimestamp == nil {
			w.run(alive)
		}
		_ = os.RemoveAll(w.dir)
		close(w.ended)
		<-wanted.Done()
		persist(ctx, func() error {
			return w.api.Pods().Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &w.uid}})
		})
	}()
	return w
}

func (w *worker) run(ctx context.Context) {
	spec, status := &w.pod.Spec, &w.pod.Status
	w.mu.Lock()
	status.StartTime = new(metav1.Now())
	status.InitContainerStatuses, status.ContainerStatuses = waiting(spec.InitContainers), waiting(spec.Containers)
	w.mu.Unlock()
	if w.simulated() {
		w.simulate(ctx)
		return
	}
	for i, c := range spec.InitContainers {
		if w.keepRunning(ctx, c, &status.InitContainerStatuses[i], false); status.Phase == corev1.PodFailed || ctx.Err() != nil {
			return
		}
	}
	var containers sync.WaitGroup
	for i, c := range spec.Containers {
		containers.Go(func() {
			w.keepRunning(ctx, c, &status.ContainerStatuses[i], spec.RestartPolicy == corev1.RestartPolicyAlways)
		})
	}
	containers.Wait()
}

func waiting(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
	for _, c := range containers {
		statuses = append(statuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image,
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}})
	}
	return statuses
}

// keepRunning runs a container, and runs it again for as long as the Pod's restart policy says.
func (w *worker) keepRunning(ctx context.Context, c corev1.Container, status *corev1.ContainerStatus, afterSuccess bool) {
	for restarts := int32(0); ctx.Err() == nil; restarts++ {
		update := func(state corev1.ContainerState, final bool) {
			w.mu.Lock()
			defer w.mu.Unlock()
			setState(status, state)
			status.RestartCount = restarts
			if final || state.Terminated == nil {
				w.pod.Status.Phase = phase(w.pod)
			}
			w.report(ctx)
		}
		end, err := w.runContainer(ctx, c, func() {
			update(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}, false)
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			reason := "CreateContainerError"
			if errors.Is(err, errPull) {
				reason = "ErrImagePull"
			}
			update(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: err.Error()}}, false)
			<-ctx.Done()
			return
		}
		final := w.pod.Spec.RestartPolicy == corev1.RestartPolicyNever || end.ExitCode == 0 && !afterSuccess
		if update(corev1.ContainerState{Terminated: end}, final); final {
			return
		}
		time.Sleep(time.Second)
	}
}

func setState(status *corev1.ContainerStatus, state corev1.ContainerState) {
	status.State, status.Ready, status.Started = state, state.Running != nil, new(state.Running != nil)
}

func phase(pod *corev1.Pod) corev1.PodPhase {
	for _, c := range pod.Status.InitContainerStatuses {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 {
			return corev1.PodFailed
		}
	}
	phase := corev1.PodSucceeded
	for _, c := range pod.Status.ContainerStatuses {
		switch {
		case c.State.Waiting != nil:
			return corev1.PodPending
		case c.State.Running != nil:
			phase = corev1.PodRunning
		case c.State.Terminated.ExitCode != 0 && phase != corev1.PodRunning:
			phase = corev1.PodFailed
		}
	}
	return phase
}

// containerName is the engine's name for one of the Pod's containers.
func (w *worker) containerName(name string) string { return "pod-" + string(w.uid) + "-" + name }

// runContainer runs c to its end, or to that of ctx, and removes it. It fails if c cannot be made.
func (w *worker) runContainer(ctx context.Context, c corev1.Container, started func()) (*corev1.ContainerStateTerminated, error) {
	// A request that is cut short could leave a container behind.
	docker, name, whole := w.node.docker, w.containerName(c.Name), context.WithoutCancel(ctx)
	if err := w.createContainer(whole, c); err != nil {
		return nil, err
	}
	defer func() { _ = docker.ContainerRemove(whole, name, container.RemoveOptions{Force: true}) }()
	if err := docker.ContainerStart(whole, name, container.StartOptions{}); err != nil {
		return &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: err.Error()}, nil //nolint:nilerr // as containerd reports it
	}
	started()
	exited, failed := docker.ContainerWait(ctx, name, container.WaitConditionNotRunning)
	select {
	case err := <-failed:
		return nil, err
	case exit := <-exited:
		end := &corev1.ContainerStateTerminated{ExitCode: int32(exit.StatusCode), Reason: "Completed", FinishedAt: metav1.Now()}
		if end.ExitCode != 0 {
			end.Reason = "Error"
			if c.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
				end.Message = w.logs(ctx, name)
			}
		}
		return end, nil
	}
}
