package registry

// This file has the rules for the variables that a client gives to a sandbox that it creates.

import (
	"maps"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/valid"
	"github.com/sandgate/sandgate/internal/wire"
)

const maxEnvBytes = 64 << 10

// reservedVariables lead commands to the gateway's gates, tell the policy where paths are,
// or run code that it has not read. Case does not count, since the proxy's go by both.
var (
	reservedVariables = strings.Fields(`PATH HOME TMPDIR BASH_ENV BASHOPTS SHELLOPTS LD_PRELOAD LD_AUDIT
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY GH_CONFIG_DIR GH_HOST ` + wire.CredentialVariables)
	reservedPrefixes = []string{"SANDGATE_", "GIT_CONFIG"}
)

// checkEnv returns env as sorted entries of the form NAME=VALUE, if a client may set it all.
func checkEnv(t config.Template, env map[string]string) (entries []string, err error) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entry := name + "=" + env[name]
		switch size += len(entry); {
		case size > maxEnvBytes:
			return nil, fault.New(fault.BadInput, "env is over %d KiB: upload a file instead", maxEnvBytes>>10)
		case !valid.EnvName(name):
			return nil, fault.New(fault.BadInput, "env: %.80q is not a variable's name: use letters, digits and _, with no digit first", name)
		case strings.ContainsRune(entry, 0):
			return nil, fault.New(fault.BadInput, "env: the value of %.80s holds a NUL byte", name)
		case templateSets(t, name):
			return nil, fault.New(fault.BadInput, "env: template %s sets %s, so a create cannot", t.Name, name)
		case isReserved(name):
			return nil, fault.New(fault.BadInput, "env: the sandbox's protections rely on %.80s, so only the template can set it", name)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func isReserved(name string) bool {
	name = strings.ToUpper(name)
	return slices.Contains(reservedVariables, name) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func templateSets(t config.Template, name string) bool {
	return slices.Contains(t.PassEnv, name) || slices.ContainsFunc(t.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// envInForce returns the saved entries, less those that the template has come to set since.
func envInForce(t config.Template, saved []string) []string {
	return slices.DeleteFunc(slices.Clone(saved), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return templateSets(t, name)
	})
}
