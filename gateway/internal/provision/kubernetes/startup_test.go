package kubernetes

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func event(of types.UID, kind, reason, message string) *corev1.Event {
	return &corev1.Event{InvolvedObject: corev1.ObjectReference{UID: of}, Type: kind, Reason: reason, Message: message}
}

func unscheduled(message string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}, Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message},
	}}}
}

func onNode(state corev1.ContainerState) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}, Spec: corev1.PodSpec{NodeName: "node"},
		Status: corev1.PodStatus{Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{{Name: "prepare", State: state}}}}
}

func waitingFor(reason, message string) *corev1.Pod {
	return onNode(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

// These states come from kubelets, storage drivers and autoscalers, which the end-to-end tests do not have.
func TestHowLongAStuckPodIsWaitedFor(t *testing.T) {
	const unbound, full = "pod has unbound immediate PersistentVolumeClaims", "1 Insufficient cpu"
	evicted := waitingFor("", "")
	evicted.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "low on\nmemory"}
	for _, c := range []struct {
		pod    *corev1.Pod
		events []*corev1.Event
		want   string
		after  time.Duration
	}{
		{nil, nil, "deleted while it started", 0},
		{evicted, nil, "Evicted low on memory", 0},
		{unscheduled(full), nil, full, scheduleTimeout},
		{unscheduled(full), []*corev1.Event{event("earlier pod", "Normal", "TriggeredScaleUp", "")}, full, scheduleTimeout},
		{unscheduled(full), []*corev1.Event{event("pod", "Normal", "TriggeredScaleUp", "0->1")}, "new node: 0->1", waitTimeout},
		{unscheduled(unbound), nil, unbound, troubleTimeout},
		{unscheduled(unbound), []*corev1.Event{event("claim", "Warning", "ProvisioningFailed", "no disks left")}, "no disks left", storageTimeout},
		{unscheduled(full), []*corev1.Event{event("claim", "Warning", "ProvisioningFailed", ""), event("claim", "Normal", "ProvisioningSucceeded", "")}, full, scheduleTimeout},
		{waitingFor("ErrImagePull", "not found"), nil, "cannot be pulled: ErrImagePull: not found", 0},
		{waitingFor("ErrImagePull", "pull QPS exceeded"), nil, "QPS", troubleTimeout},
		{waitingFor("PodInitializing", ""), []*corev1.Event{event("pod", "Warning", "FailedMount", "busy")}, "FailedMount: busy", troubleTimeout},
		{waitingFor("PodInitializing", ""), []*corev1.Event{event("pod", "Warning", "FailedMount", ""), event("pod", "Normal", "Pulling", "Pulling image")}, "Pulling image", waitTimeout},
		{onNode(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 128, Message: "sh: not found"}}), nil, "sh: not found", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, lines := time.Now(), 0
			err := new(waiter).until(t.Context(), func(string) { lines++ }, func() (*obstacle, error) { return diagnose(c.pod, "claim", c.events), nil })
			if took := time.Since(began); err == nil || !strings.Contains(err.Error(), c.want) || took != c.after || (lines == 1) != (c.after > 0) {
				t.Errorf("got %v after %v and %d lines of progress, want %q after %v", err, took, lines, c.want, c.after)
			}
		})
	}
}

func TestAWaitOutlastsAShortOutage(t *testing.T) {
	for _, outage := range []time.Duration{outageTimeout / 2, outageTimeout * 2} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := new(waiter).until(t.Context(), nil, func() (*obstacle, error) {
				if time.Since(began) < outage {
					return nil, errors.New("connection refused")
				}
				return nil, nil
			})
			if took := time.Since(began); (err == nil) != (outage < outageTimeout) || took != min(outage, outageTimeout) {
				t.Errorf("an outage of %v gave %v after %v", outage, err, took)
			}
		})
	}
}
