package sandbox

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	maxSecretLen     = 64 << 10
	maxCallerSecrets = 1024
	// minWordLen is longer than the words that say what a command does, such as push and origin.
	minWordLen = 8
)

// secrets are the values of a sandbox's secret_env variables, kept apart by who
// chose them. All are hidden in output. The log and the record hide only what an
// agent cannot choose freely, or it could blank out its own commands there.
type secrets struct {
	// configured are from the sandbox's env setting.
	configured mask.Set
	// environment are from the image or the login profile, which an agent may have
	// edited. environmentWords are those among them that look like a credential.
	environment, environmentWords mask.Set
	// fromCallers are from the env of a create or a call, and from sessions. Only the latest are kept.
	fromCallers mask.Set
}

// Masker hides the sandbox's secrets in text that a client is to read. It leaves
// the gateway's tokens alone, since hiding one would confirm a guess.
func (s *Sandbox) Masker() mask.Masker {
	return mask.Masker{&s.secrets.configured, &s.secrets.environment, &s.secrets.fromCallers}
}

// LearnSecrets hides in later output the values that a caller gave to secret
// variables. Each entry has the form NAME=VALUE.
func (s *Sandbox) LearnSecrets(entries []string) {
	s.secrets.fromCallers.Add(s.Spec().secretValues(entries)...)
}

// isSecret reports whether a variable has a secret name, or its value holds a known secret or has the form of a credential.
func (s *Sandbox) isSecret(name, value string) bool {
	names := s.Spec().SecretEnv
	tokens := mask.Masker{&s.services.Tokens.Set}
	return value != "" && audit.IsSecretName(name, names) || s.Masker().Text(value) != value || tokens.Whole(value) != value ||
		audit.HideCredentials(value, names) != value
}

func (s *Sandbox) learnEnvironment(info wire.Info) {
	values := s.Spec().secretValues(info.Secrets)
	s.secrets.fromCallers.Add(values...) // That keeps them hidden once a later runner has other values.
	s.secrets.environment.Replace(values...)
	s.secrets.environmentWords.Replace(slices.DeleteFunc(s.Spec().operatorSecrets(info.Secrets), func(value string) bool {
		return len(value) < minWordLen || strings.ContainsFunc(value, unicode.IsSpace)
	})...)
}

// forget stops hiding earlier values if a name has left secret_env. Otherwise
// they stay hidden, since files may still hold them. The runner of old must be gone.
func (sec *secrets) forget(old, next *Spec) {
	if slices.ContainsFunc(old.SecretEnv, func(name string) bool { return !slices.Contains(next.SecretEnv, name) }) {
		sec.configured.Replace(next.operatorSecrets(next.Env)...)
		sec.fromCallers.Replace()
		sec.environment.Replace()
		sec.environmentWords.Replace()
	}
}

// operatorSecrets is secretValues without what the sandbox's owner chose.
func (spec *Spec) operatorSecrets(entries []string) []string {
	return spec.secretValues(slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return slices.Contains(spec.OwnerEnv, entry) }))
}

// secretValues picks the values of the secret variables from entries of the form NAME=VALUE.
func (spec *Spec) secretValues(entries []string) (values []string) {
	for _, entry := range entries {
		// The count is bounded since a runner could send any number of entries.
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(spec.SecretEnv, name) && len(value) <= maxSecretLen && len(values) < 4*len(spec.SecretEnv) {
			values = append(values, value)
		}
	}
	return values
}
