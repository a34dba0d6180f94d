package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/go-units"
)

// A Template is what sandboxes are made from on demand, each a container with
// a volume of its own at WorkingDir.
type Template struct {
	// Name is the template's name. It is required.
	Name string `mapstructure:"name"`
	// Image is any image with `sh` and `cat`. Its entrypoint, command and health check do not run. It is required.
	Image string `mapstructure:"image"`
	// WorkingDir is where the workspace's volume is mounted.
	WorkingDir string `mapstructure:"working_dir"`
	// User is `USER[:GROUP]`. On Kubernetes it is numeric and not root. The default is the image's; 1000 on Kubernetes.
	User string `mapstructure:"user" config:"number"`
	// Host is the Docker engine. The default is as `docker` chooses.
	Host string `mapstructure:"host"`
	// Kubernetes makes the sandboxes Pods, in place of containers on Host.
	Kubernetes *KubernetesTemplate `mapstructure:"kubernetes"`
	// Warm is how many unused sandboxes are kept ready, up to 1000.
	Warm int `mapstructure:"warm"`
	// Network is an existing Docker network to join, or on Kubernetes `cluster`.
	Network string  `mapstructure:"network"`
	Mounts  []Mount `mapstructure:"mounts"`

	// Memory bounds memory, with no swap beyond it.
	Memory Size `mapstructure:"memory" config:"number"`
	// CPUs bounds CPU time, in cores.
	CPUs float64 `mapstructure:"cpus"`
	// Processes bounds processes and threads together, on Docker only.
	Processes int64 `mapstructure:"processes"`
	// GPUs is the number of NVIDIA GPUs. On Docker, all sandboxes share the engine's first ones.
	GPUs int `mapstructure:"gpus"`
	// ShmSize is the size of `/dev/shm`, which counts as memory. The default is the engine's.
	ShmSize Size `mapstructure:"shm_size" config:"number"`
	// SizeLimit bounds the workspace, [where the storage can enforce it](templates.md). The default is none; `10g` on
	// Kubernetes.
	SizeLimit Size `mapstructure:"size_limit" config:"number"`
	// StopAfter is the idle time before it stops. The next call wakes it.
	//
	// Like RemoveAfter, it counts from the end of the last call or job.
	StopAfter time.Duration `mapstructure:"stop_after"`
	// RemoveAfter is the idle time before it is removed, with its workspace.
	RemoveAfter time.Duration `mapstructure:"remove_after"`

	Common `mapstructure:",squash"`
}

// NoNetwork is the value of Template.Network that leaves only a loopback.
const NoNetwork = "none"

// A Size is a count of bytes with an optional binary unit, such as 512m or 4GiB.
type Size string

// Bytes returns 0 for a size that is empty or not valid.
func (s Size) Bytes() int64 {
	n, _ := units.RAMInBytes(string(s))
	return max(n, 0)
}

// Sandbox describes the sandbox of this name that runs in a container made from t.
// On Kubernetes, container is the Pod's name.
func (t Template) Sandbox(name, container string) Sandbox {
	if k := t.Kubernetes; k != nil {
		return Sandbox{Name: name, WorkingDir: t.WorkingDir, Common: t.Common, Kubernetes: &Kubernetes{Pod: container, Cluster: k.Cluster}}
	}
	return Sandbox{Name: name, WorkingDir: t.WorkingDir, Common: t.Common, Docker: &Docker{Container: container, User: t.User, Host: t.Host}}
}

func (c *Config) templateNames() (names []string) {
	for _, t := range c.Templates {
		names = append(names, t.Name)
	}
	return names
}

func (c *Config) normalizeTemplates(at keyPath) {
	names := uniqueSet{}
	for i := range c.Templates {
		names.addName(at.item(i).key("name"), c.Templates[i].Name)
		c.Templates[i].normalize(at.item(i), c.Policy)
	}
}

func (t *Template) normalize(at keyPath, parent Policy) {
	if t.Image == "" {
		at.key("image").errorf("is required, such as golang:1.26")
	} else if _, err := reference.ParseAnyReference(t.Image); err != nil {
		at.key("image").errorf("%q is not an image's name: %v", t.Image, err)
	}
	t.WorkingDir = cmp.Or(t.WorkingDir, "/workspace")
	s := t.Sandbox(t.Name, "")
	(&Docker{User: t.User, Host: t.Host}).checkUserAndHost(at)
	t.normalizeKubernetes(at)
	s.normalizeCommon(at, parent)
	t.WorkingDir, t.Common = s.WorkingDir, s.Common
	if t.WorkingDir == "/" {
		at.key("working_dir").errorf("cannot be /, since the workspace's volume is mounted there")
	}
	t.Network = cmp.Or(t.Network, NoNetwork)
	if t.Kubernetes == nil && (t.Network == HostNetwork || strings.Contains(t.Network, ":")) {
		at.key("network").errorf("%q would share another's network stack: name a network from docker network ls, or use allow_hosts", t.Network)
	}
	t.normalizeMounts(at.key("mounts"))
	t.normalizeLimits(at)
}

func (t *Template) normalizeKubernetes(at keyPath) {
	// A bare "kubernetes:" is null to YAML, but plain in its meaning.
	if t.Kubernetes == nil && at.key("kubernetes").isWritten() {
		t.Kubernetes = &KubernetesTemplate{}
	}
	if t.Kubernetes == nil {
		return
	}
	if t.Host != "" {
		at.key("host").errorf("names a Docker engine, but this template has kubernetes: keep one")
	}
	t.Kubernetes.normalize(at.key("kubernetes"))
	t.checkForPod(at)
}

func (t *Template) normalizeLimits(at keyPath) {
	if t.GPUs < 0 {
		at.key("gpus").errorf("cannot be negative")
	}
	if t.Warm < 0 || t.Warm > 1000 {
		at.key("warm").errorf("must be from 0 to 1000")
	}
	t.Memory = cmp.Or(t.Memory, "4g")
	t.Memory.check(at.key("memory"), "32m")
	if t.ShmSize != "" {
		t.ShmSize.check(at.key("shm_size"), "1m")
	}
	if t.SizeLimit != "" {
		t.SizeLimit.check(at.key("size_limit"), "1m")
	}
	if !at.key("cpus").isSet() {
		t.CPUs = 2
	} else if !(t.CPUs >= 0.01 && t.CPUs <= 4096) {
		at.key("cpus").errorf("must be from 0.01 to 4096; leave it out for the default, 2")
	}
	positiveOrDefault(at.key("processes"), &t.Processes, 2048)
	if t.Processes > 0 && t.Processes < 32 {
		at.key("processes").errorf("must be at least 32: threads count too, and the runner has some")
	}
	positiveOrDefault(at.key("stop_after"), &t.StopAfter, 15*time.Minute)
	positiveOrDefault(at.key("remove_after"), &t.RemoveAfter, 14*24*time.Hour)
}

func (s Size) check(at keyPath, least Size) {
	if s.Bytes() < least.Bytes() {
		at.errorf("%q is not a size of at least %s: write a number and a unit, such as 512m or 4g", s, least)
	}
}
