package gateway

import (
	"errors"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// maxSecret bounds a value that a runner says is secret.
const maxSecret = 64 << 10

// noteSecrets remembers the values that secret_env names among entries of the form NAME=VALUE.
func (s *sandbox) noteSecrets(entries []string) {
	for _, name := range s.settings.SecretEnv {
		for _, entry := range entries {
			if value, found := strings.CutPrefix(entry, name+"="); found && len(value) <= maxSecret {
				s.secrets.Add(value)
			}
		}
	}
}

// inheritSecrets goes on hiding what old had learnt, which its files may still
// hold, unless a name has left secret_env.
func (s *sandbox) inheritSecrets(old *sandbox) {
	if !slices.ContainsFunc(old.settings.SecretEnv, func(name string) bool { return !slices.Contains(s.settings.SecretEnv, name) }) {
		s.secrets.AddAll(&old.secrets)
	}
}

func (s *sandbox) connected(info wire.Info) { s.noteSecrets(info.Secrets) }

// masked hides the sandbox's own secrets in an error. The gateway's tokens are
// left alone: to hide one would confirm a guess.
func (s *sandbox) masked(err error) error {
	var f *fault.Error
	if !errors.As(err, &f) {
		return err
	}
	return &fault.Error{Code: f.Code, Rule: f.Rule, Message: s.secrets.Text(f.Message)}
}
