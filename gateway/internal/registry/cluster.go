package registry

// A sandbox stays in the cluster and namespace where it was created, even if its template
// moves or kubectl is given another context.

import (
	"reflect"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/kube"
	"github.com/sandgate/sandgate/internal/state"
)

// withResolvedCluster spells out the context and namespace that t leaves to the kubeconfig.
func withResolvedCluster(t config.Template) config.Template {
	if t.Kubernetes == nil {
		return t
	}
	if chosen, err := kube.Resolve(kube.Config(t.Kubernetes.Cluster)); err == nil { // The provisioner reports a failure.
		t.Kubernetes = inCluster(t.Kubernetes, new(state.Cluster(chosen)))
	}
	return t
}

// clusterOf returns nil for a template that is not on Kubernetes.
func clusterOf(t config.Template) *state.Cluster {
	if t.Kubernetes == nil {
		return nil
	}
	return new(state.Cluster(t.Kubernetes.Cluster))
}

func sameCluster(a, b config.Template) bool { return reflect.DeepEqual(clusterOf(a), clusterOf(b)) }

// inCluster returns a template's settings, which may be nil, for a sandbox that was created in saved.
func inCluster(settings *config.KubernetesTemplate, saved *state.Cluster) *config.KubernetesTemplate {
	if saved == nil {
		return nil
	}
	var moved config.KubernetesTemplate
	if settings != nil {
		moved = *settings
	}
	moved.Cluster = config.Cluster(*saved)
	return &moved
}
