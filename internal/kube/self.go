package kube

import (
	"os"
	"strings"
)

// OwnNamespace returns the namespace of the Pod that this process runs in, or "" outside a cluster.
func OwnNamespace() string {
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return strings.TrimSpace(string(name))
}
