package kubernetes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// runningContainer returns name, or the container that kubectl would choose if name is empty.
// It fails unless that container runs, with an error that reads on from the Pod's name.
func runningContainer(pod *corev1.Pod, name string) (string, error) {
	var names []string
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		names = append(names, c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		names = append(names, c.Name)
	}
	if preferred := pod.Annotations[defaultContainerAnnotation]; name == "" && slices.Contains(names, preferred) {
		name = preferred
	} else if name == "" && len(names) > 0 {
		name = names[0]
	}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("has no container %q: set container to one of %s", name, strings.Join(names, ", "))
	}
	state := []string{string(pod.Status.Phase), pod.Status.Reason, pod.Status.Message}
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		switch {
		case c.Name != name:
		case c.State.Running != nil && pod.Status.Phase != corev1.PodFailed:
			return name, nil
		case c.State.Waiting != nil:
			state = append(state, c.State.Waiting.Reason, c.State.Waiting.Message)
		case c.State.Terminated != nil:
			state = append(state, c.State.Terminated.Reason, c.State.Terminated.Message)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			state = append(state, c.Reason, c.Message)
		}
	}
	state = slices.DeleteFunc(state, func(s string) bool { return s == "" })
	return "", fmt.Errorf("is not running its container %s (%.500s): see `kubectl describe pod -n %s %s`", name, strings.Join(state, ": "), pod.Namespace, pod.Name)
}
