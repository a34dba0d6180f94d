package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A Cluster names a namespace of a Kubernetes cluster. Each field may be empty.
type Cluster struct {
	// Kubeconfig is the file of clusters and credentials. The default is the gateway's own cluster, else as `kubectl`
	// chooses.
	Kubeconfig string `mapstructure:"kubeconfig"`
	// Context is a context in that file. The default is the current one.
	Context string `mapstructure:"context"`
	// Namespace is the Pod's namespace. The default is the context's, or the gateway's own.
	Namespace string `mapstructure:"namespace"`
}

// Kubernetes reaches a container of a running Pod.
type Kubernetes struct {
	// Pod is the name of a running Pod. It is required.
	Pod string `mapstructure:"pod"`
	// Container is one of its containers. The default is as `kubectl` chooses.
	Container string `mapstructure:"container"`
	Cluster   `mapstructure:",squash"`
}

// KubernetesTemplate says where and how a template's Pods run.
type KubernetesTemplate struct {
	Cluster `mapstructure:",squash"`
	// StorageClass is the class of the workspace's claim. The default is the cluster's.
	StorageClass string `mapstructure:"storage_class"`
	// RuntimeClass is a runtime such as `gvisor`. The default is the cluster's.
	RuntimeClass string `mapstructure:"runtime_class"`
	// NodeSelector are `LABEL=VALUE` items that a node must have.
	NodeSelector []string `mapstructure:"node_selector"`
	// ImagePullSecrets are Secrets with logins for registries.
	ImagePullSecrets []string `mapstructure:"image_pull_secrets"`
}

var (
	objectName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	nodeLabel  = regexp.MustCompile(`^([a-z0-9.-]+/)?[A-Za-z0-9][A-Za-z0-9_.-]*=[A-Za-z0-9_.-]*$`)
)

// checkObjectName checks an optional name of an object in a cluster.
func checkObjectName(at keyPath, name string) {
	if name != "" && !objectName.MatchString(name) {
		at.errorf("%q is not a name in Kubernetes, which has only lower-case letters, digits, - and .", name)
	}
}

func (c *Cluster) normalize(at keyPath) {
	at.key("kubeconfig").resolvePrivate(&c.Kubeconfig, "a kubeconfig")
	if c.Kubeconfig == "" { // Whoever can change the one that kubectl would read can run programs as the gateway.
		for _, file := range filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), "~/.kube/config")) {
			if file, err := absolute(file, ""); err == nil && isFile(file) {
				at.resolvePrivate(&file, "a kubeconfig")
			}
		}
	}
	checkObjectName(at.key("namespace"), c.Namespace)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// kubeconfigs lists the kubeconfig of each sandbox and template on Kubernetes.
func (c *Config) kubeconfigs() (paths []string) {
	for _, s := range c.Sandboxes {
		if s.Kubernetes != nil {
			paths = append(paths, s.Kubernetes.Kubeconfig)
		}
	}
	for _, t := range c.Templates {
		if t.Kubernetes != nil {
			paths = append(paths, t.Kubernetes.Kubeconfig)
		}
	}
	return paths
}

func (k *Kubernetes) normalize(at keyPath) {
	if k.Pod == "" {
		at.key("pod").errorf("is required: give a name from kubectl get pods")
	}
	checkObjectName(at.key("pod"), k.Pod)
	checkObjectName(at.key("container"), k.Container)
	k.Cluster.normalize(at)
}

func (k *KubernetesTemplate) normalize(at keyPath) {
	k.Cluster.normalize(at)
	checkObjectName(at.key("storage_class"), k.StorageClass)
	checkObjectName(at.key("runtime_class"), k.RuntimeClass)
	labels := uniqueSet{}
	for i, entry := range k.NodeSelector {
		if at := at.key("node_selector").item(i); !nodeLabel.MatchString(entry) {
			at.errorf("%q is not LABEL=VALUE, such as pool=agents", entry)
		} else {
			label, _, _ := strings.Cut(entry, "=")
			labels.add(at, label)
		}
	}
	for i, name := range k.ImagePullSecrets {
		checkObjectName(at.key("image_pull_secrets").item(i), name)
	}
}
