package state

const warmDir = "warm"

// A Warm is a sandbox in a warm pool. Its file is the only proof that no client has used it.
type Warm struct {
	// Sandbox says where it is. It has no owner.
	Sandbox
	// Fingerprint stands for the settings that it was made with. It is empty until the sandbox is complete.
	Fingerprint string `json:"fingerprint,omitempty"`
}

type warmRecord struct {
	Version int `json:"version"`
	Warm
}

// WarmNames lists the saved warm sandboxes, readable or not.
func (d *Dir) WarmNames() ([]string, error) { return d.sandboxFiles(warmDir) }

// LoadWarm returns the warm sandbox called name. A file that cannot be read is set aside.
func (d *Dir) LoadWarm(name string) (Warm, error) {
	r, err := loadFor[warmRecord](d, warmDir, name)
	return r.Warm, err
}

// SaveWarm stores warm atomically, and returns once it is on disk.
func (d *Dir) SaveWarm(name string, warm Warm) error {
	return d.saveFor(warmDir, name, warmRecord{Version: formatVersion, Warm: warm})
}

// RemoveWarm returns once no crash can bring the sandbox back into its pool.
func (d *Dir) RemoveWarm(name string) error { return d.removeFor(warmDir, name) }
