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

// IsOwnPod reports whether this process runs in the named Pod, whose name is then the host's.
func IsOwnPod(namespace, name string) bool {
	host, _ := os.Hostname()
	return name == host && namespace == OwnNamespace()
}
