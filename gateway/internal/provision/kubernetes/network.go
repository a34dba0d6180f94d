package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Openings returns a sentence for each way in which the namespace's NetworkPolicies
// leave a running sandbox's Pod open. Policies add up, so one that allows traffic outweighs the sandbox's own.
func (p *Provisioner) Openings(ctx context.Context, podName string) (openings []string, err error) {
	pod, err := find(ctx, p, p.client.Pods(), podName)
	if err != nil {
		return nil, err
	} else if pod == nil {
		return nil, errors.New("the Pod is gone")
	}
	policies, err := p.client.NetworkPolicies().List(ctx, metav1.ListOptions{LabelSelector: "!" + labelSandbox})
	if err != nil {
		return nil, err
	}
	own, err := find(ctx, p, p.client.NetworkPolicies(), podName)
	if err != nil {
		return nil, err
	} else if own != nil {
		policies.Items = append(policies.Items, *own)
	}
	var covered []networkingv1.PolicyType
	for _, policy := range policies.Items {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		types := policy.Spec.PolicyTypes
		covered = append(covered, types...)
		if len(policy.Spec.Ingress) > 0 && slices.Contains(types, networkingv1.PolicyTypeIngress) ||
			len(policy.Spec.Egress) > 0 && slices.Contains(types, networkingv1.PolicyTypeEgress) {
			openings = append(openings, fmt.Sprintf("the NetworkPolicy %s allows traffic", policy.Name))
		}
	}
	if !slices.Contains(covered, networkingv1.PolicyTypeIngress) || !slices.Contains(covered, networkingv1.PolicyTypeEgress) {
		openings = append(openings, "no NetworkPolicy denies the Pod's traffic")
	}
	return openings, nil
}
