package gateway

// A Template is what a client is told of one that it may create sandboxes from.
// The engine, the mounts and the variables are left out, since they are the operator's.
type Template struct {
	Name       string `json:"name"`
	Image      string `json:"image"`
	WorkingDir string `json:"working_dir"`
	Network    string `json:"network"`
	// Memory is in bytes.
	Memory int64   `json:"memory"`
	CPUs   float64 `json:"cpus"`
}

// Templates lists the templates that the caller may use, in the configuration's order.
func (c *Caller) Templates() (list []Template) {
	for _, t := range c.gateway.sandboxes.Config().Templates {
		if c.client.MayUse(t.Name) {
			list = append(list, Template{Name: t.Name, Image: t.Image, WorkingDir: t.WorkingDir, Network: t.Network, Memory: t.Memory.Bytes(), CPUs: t.CPUs})
		}
	}
	return list
}
