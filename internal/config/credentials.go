package config

import "slices"

// Credentials lists the files and sockets that give a right to whoever opens them.
func (c *Config) Credentials() []string {
	paths := []string{c.Listen.TLSKey}
	for _, client := range c.Clients {
		paths = append(paths, client.TokenFile, client.DockerSocket)
	}
	for _, f := range c.Forges {
		paths = append(paths, f.TokenFile)
	}
	for _, s := range c.Sandboxes {
		paths = append(paths, s.IdentityFile())
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// IdentityFile returns the SSH key that the sandbox names, or "".
func (s Sandbox) IdentityFile() string {
	if s.SSH == nil {
		return ""
	}
	return s.SSH.IdentityFile
}
