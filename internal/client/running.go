package client

import (
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// RunningConfig returns the state directory, certificate and clients of the gateway that
// runs from file, as it last took them. Where it finds no such gateway, it loads the file.
func RunningConfig(file string) (*config.Config, error) {
	path, dirs := config.PossibleStateDirs(file)
	for _, dir := range dirs {
		contact, err := state.ReadContact(dir)
		if err != nil || contact.ConfigFile != path {
			continue
		}
		if _, err := state.ReadAddress(dir); err != nil {
			continue
		}
		cfg := &config.Config{File: path, StateDir: dir, Listen: config.Listen{TLSCert: contact.TLSCert}}
		for _, c := range contact.Clients {
			cfg.Clients = append(cfg.Clients, config.Client{
				Name: c.Name, TokenEnv: c.TokenEnv, TokenFile: c.TokenFile, Operator: c.Operator, Sandboxes: c.Sandboxes, Templates: c.Templates,
			})
		}
		return cfg, nil
	}
	return config.Load(file)
}
