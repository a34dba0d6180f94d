package serve

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

const needsValidFile = "the other commands may not find the gateway while its configuration file is broken"

// openState takes the state directory.
func openState(cfg *config.Config) (*state.Dir, error) {
	dir, err := state.Open(cfg.StateDir)
	switch inUse := errors.Is(err, state.ErrInUse); {
	case inUse && cfg.Run:
		return nil, fmt.Errorf("another sandgate run is working in %s: end that one, or start this one in another directory, such as a git worktree", cfg.Project)
	case inUse && cfg.Program != "":
		return nil, fmt.Errorf("the state directory %s is in use by another sandgate run or serve: end that one, or give this one its own state_dir and listen.http in %s", cfg.StateDir, cfg.File)
	}
	return dir, err
}

// saveContact tells the command line about the clients and the certificate in force.
func (s *server) saveContact() {
	if s.config.File == "" {
		return
	}
	contact := state.Contact{ConfigFile: s.config.File, TLSCert: s.config.Listen.TLSCert}
	if certificate := s.certificate.Load(); certificate != nil {
		contact.Certificate = certificate.Certificate[0]
	}
	for _, c := range s.config.Clients {
		contact.Clients = append(contact.Clients, state.ContactClient{
			Name: c.Name, TokenEnv: c.TokenEnv, TokenFile: c.TokenFile, Operator: c.Operator, Sandboxes: c.Sandboxes, Templates: c.Templates,
		})
	}
	if err := s.dir.SaveContact(contact); err != nil {
		s.Log.Warn(needsValidFile, "error", err)
	}
}

// linkStateDir lets the command line find the state directory from the configuration's path alone.
func (s *server) linkStateDir() (unlink func()) {
	if s.config.File == "" {
		return func() {}
	}
	link, err := config.StateLink(s.config.File)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(link), 0o700)
	}
	if err == nil {
		_ = os.Remove(link) // A crash leaves one behind.
		err = os.Symlink(s.config.StateDir, link)
	}
	if err != nil {
		s.Log.Debug(needsValidFile, "error", err) // A service often has no home to write in.
		return func() {}
	}
	return func() { _ = os.Remove(link) }
}
