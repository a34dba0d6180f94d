package kubernetes

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// The Helm chart gives a gateway's Pod the label appLabel with the value appName.
	appLabel = "app.kubernetes.io/name"
	appName  = "sandgate"
	// templateLabel marks the Pods of a template, whose mounts are checked when they are made.
	templateLabel = "sandgate.template"
)

// checkNoGatewaySecrets refuses a gateway's Pod, and any other that holds a gateway's Secrets, state or service account.
func (b *Backend) checkNoGatewaySecrets(ctx context.Context, pod *corev1.Pod) error {
	if pod.Labels[appLabel] == appName {
		return fmt.Errorf("%s is labelled %s=%s, as a gateway's own Pod is, and cannot be a sandbox", b, appLabel, appName)
	}
	if pod.Labels[templateLabel] != "" {
		return nil
	}
	gateways, err := b.cluster.Pods().List(ctx, metav1.ListOptions{LabelSelector: appLabel + "=" + appName})
	if apierrors.IsForbidden(err) {
		return nil // The chart's Role may list Pods, but the rights of kubectl exec are enough elsewhere.
	} else if err != nil {
		return b.explain(err)
	}
	held := holdings(&pod.Spec)
	for _, gateway := range gateways.Items {
		for _, object := range holdings(&gateway.Spec) {
			if slices.Contains(held, object) {
				return fmt.Errorf("%s shares the %s with the gateway %s, and cannot be a sandbox: give it one of its own", b, object, gateway.Name)
			}
		}
	}
	return nil
}

// holdings names the Secrets, claims and service account that a Pod's processes can use, such as "Secret tokens".
func holdings(pod *corev1.PodSpec) (held []string) {
	if name := pod.ServiceAccountName; name != "" && name != "default" {
		held = append(held, "service account "+name)
	}
	for _, volume := range pod.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			held = append(held, "claim "+volume.PersistentVolumeClaim.ClaimName)
		case volume.Secret != nil:
			held = append(held, "Secret "+volume.Secret.SecretName)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.Secret != nil {
					held = append(held, "Secret "+source.Secret.Name)
				}
			}
		}
	}
	containers := slices.Concat(pod.Containers, pod.InitContainers)
	for _, c := range pod.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	for _, c := range containers {
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				held = append(held, "Secret "+from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				held = append(held, "Secret "+from.SecretRef.Name)
			}
		}
	}
	return held
}
