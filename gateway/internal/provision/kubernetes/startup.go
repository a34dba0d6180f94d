package kubernetes

// This file tells a Pod that needs more time from one that will not start.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// scheduleTimeout lets an autoscaler, which looks every ten seconds, announce a new node.
	scheduleTimeout = 15 * time.Second
	// storageTimeout lets a storage driver try a few times.
	storageTimeout = 30 * time.Second
	// troubleTimeout is for what often passes, such as a volume that another node has yet to let go of.
	troubleTimeout = 2 * time.Minute
)

func running(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == containerName && c.State.Running == nil })
}

func (p *Provisioner) awaitRunning(ctx context.Context, w *waiter, claim *corev1.PersistentVolumeClaim, progress func(string)) error {
	return w.until(ctx, progress, func() (*obstacle, error) {
		pod, err := find(ctx, p, p.client.Pods(), w.name)
		if err != nil {
			return nil, err
		}
		return diagnose(pod, claim.UID, w.seenEvents()), nil
	})
}

// diagnose returns nil if pod runs. pod is nil if it is gone. events are in order, and may be of other objects.
func diagnose(pod *corev1.Pod, claim types.UID, events []*corev1.Event) *obstacle {
	if pod == nil || pod.DeletionTimestamp != nil {
		return &obstacle{"failed", "the Pod was deleted while it started", 0}
	}
	if running(pod) {
		return nil
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if found := diagnoseContainer(c); found != nil {
			return found
		}
	}
	if phase := pod.Status.Phase; phase == corev1.PodFailed || phase == corev1.PodSucceeded {
		return &obstacle{"failed", "the Pod ended: " + cmp.Or(pod.Status.Reason, string(phase)) + " " + pod.Status.Message, 0}
	}
	if pod.Spec.NodeName == "" {
		return diagnoseScheduling(pod, claim, events)
	}
	switch e := latest(events, pod.UID, func(e *corev1.Event) bool { return e.Reason != "FailedScheduling" }); {
	case e != nil && e.Type == corev1.EventTypeWarning:
		return &obstacle{"trouble", e.Reason + ": " + e.Message, troubleTimeout}
	case e != nil && e.Reason == "Pulling":
		return &obstacle{"starting", e.Message, waitTimeout}
	}
	return &obstacle{"starting", "starting the Pod on node " + pod.Spec.NodeName, waitTimeout}
}

func diagnoseContainer(c corev1.ContainerStatus) *obstacle {
	if end := c.State.Terminated; end != nil && (end.ExitCode != 0 || c.Name == containerName) {
		return &obstacle{"failed", fmt.Sprintf("container %s ended with code %d (the image must be for the node's CPU, and have sh and the basic file tools): %s %s",
			c.Name, end.ExitCode, end.Reason, end.Message), 0}
	}
	waiting := c.State.Waiting
	if waiting == nil {
		return nil
	}
	text := waiting.Reason + ": " + waiting.Message
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		if strings.Contains(text, "pull QPS exceeded") { // The node limits itself when many Pods start at once.
			return &obstacle{"trouble", text, troubleTimeout}
		}
		return &obstacle{"failed", "the image cannot be pulled: " + text, 0}
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		return &obstacle{"failed", text, 0}
	}
	return nil
}

func diagnoseScheduling(pod *corev1.Pod, claim types.UID, events []*corev1.Event) *obstacle {
	storage := latest(events, claim, func(e *corev1.Event) bool {
		return slices.Contains([]string{"ProvisioningFailed", "FailedBinding", "ProvisioningSucceeded"}, e.Reason)
	})
	if storage != nil && storage.Reason != "ProvisioningSucceeded" {
		found := &obstacle{"storage", "the workspace gets no volume: " + storage.Message, storageTimeout}
		if strings.HasPrefix(storage.Message, "storageclass") && strings.HasSuffix(storage.Message, "not found") {
			found.patience = 0
		}
		return found
	}
	// These are the announcements of the Cluster Autoscaler and of Karpenter.
	if e := latest(events, pod.UID, func(e *corev1.Event) bool { return e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated" }); e != nil {
		return &obstacle{"scaling", "waiting for a new node: " + e.Message, waitTimeout}
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type != corev1.PodScheduled || c.Status != corev1.ConditionFalse:
		case strings.Contains(c.Message, "unbound immediate PersistentVolumeClaims"):
			return &obstacle{"unbound", "waiting for a volume: " + c.Message, troubleTimeout}
		case c.Reason == corev1.PodReasonUnschedulable && pod.Status.NominatedNodeName == "":
			return &obstacle{"unschedulable", "the Pod is unschedulable: " + c.Message, scheduleTimeout}
		}
	}
	return &obstacle{"scheduling", "waiting for a node and a volume", waitTimeout}
}

// latest returns the last of an object's events that match, or nil.
func latest(events []*corev1.Event, of types.UID, match func(*corev1.Event) bool) *corev1.Event {
	for _, e := range slices.Backward(events) {
		if e.InvolvedObject.UID == of && match(e) {
			return e
		}
	}
	return nil
}
