package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const sandboxesDir = "sandboxes"

// A Sandbox is one that was added while a gateway ran: made from Template, or
// else registered with Settings.
type Sandbox struct {
	// Owner is the client that added it, and Clients are others that may reach it.
	Owner   string    `json:"owner"`
	Clients []string  `json:"clients,omitempty"`
	Created time.Time `json:"created"`

	Template string `json:"template,omitempty"`
	// Instance is the provisioner's name for one that came from a warm pool.
	Instance string `json:"instance,omitempty"`
	// Env is what the owner asked for at creation, as NAME=VALUE.
	Env []string `json:"env,omitempty"`
	// Engine and WorkingDir say where the workspace is, even if the template is later changed or removed.
	Engine     string    `json:"engine,omitempty"`
	WorkingDir string    `json:"working_dir,omitempty"`
	LastUsed   time.Time `json:"last_used,omitzero"`
	// Cluster is set, in place of Engine, if the workspace is on Kubernetes.
	Cluster *Cluster `json:"cluster,omitempty"`
	// Stopped is set only while the container is known not to run.
	Stopped bool `json:"stopped,omitempty"`

	// Settings is an entry of the configuration's sandboxes, as it was sent.
	Settings json.RawMessage `json:"settings,omitempty"`
}

// A Cluster is a namespace of a Kubernetes cluster, as the configuration named it.
type Cluster struct {
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
}

type sandboxRecord struct {
	Version int `json:"version"`
	Sandbox
}

// SandboxNames lists the saved sandboxes, readable or not.
func (d *Dir) SandboxNames() ([]string, error) { return d.sandboxFiles(sandboxesDir) }

// LoadSandbox returns the saved sandbox called name.
func (d *Dir) LoadSandbox(name string) (Sandbox, error) {
	file, err := fileFor(sandboxesDir, name)
	if err != nil {
		return Sandbox{}, err
	}
	var r sandboxRecord
	if err := readJSON(d.Path(file), &r); err != nil {
		return Sandbox{}, err
	}
	// With no last use, a workspace would look long overdue for removal.
	if onDemand := r.Template != ""; r.Owner == "" || onDemand == (len(r.Settings) > 0) || onDemand && r.LastUsed.IsZero() {
		return Sandbox{}, fmt.Errorf("%s is damaged: it needs an owner, and either settings or a template and a last use", d.Path(file))
	}
	return r.Sandbox, nil
}

// SaveSandbox stores sandbox atomically, and returns once it is on disk.
func (d *Dir) SaveSandbox(name string, sandbox Sandbox) error {
	file, err := fileFor(sandboxesDir, name)
	if err != nil {
		return err
	}
	if err := d.writeJSON(file, sandboxRecord{Version: formatVersion, Sandbox: sandbox}); err != nil {
		return fmt.Errorf("save sandbox %q: %w", name, err)
	}
	return nil
}

// RemoveSandbox forgets the sandbox called name, its lock, its home, its branches, its sessions and its checkpoints.
func (d *Dir) RemoveSandbox(name string) error {
	file, err := fileFor(sandboxesDir, name)
	if err != nil {
		return err
	}
	if err := errors.Join(d.RemoveLock(name), d.RemoveHomeID(name), d.RemoveBranches(name), d.RemoveSessions(name), d.RemoveJobs(name), d.RemoveCheckpoints(name)); err != nil {
		return err
	}
	if err := d.remove(file); err != nil {
		return fmt.Errorf("forget sandbox %q: %w", name, err)
	}
	return nil
}
