package runner

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/internal/wire"
)

// nonInteractiveEnv keeps programs from waiting for a person. Without SHLVL, bash assumes that sshd
// started it and reads .bashrc at every call.
const nonInteractiveEnv = `GIT_EDITOR=true EDITOR=true VISUAL=true PAGER=cat GIT_PAGER=cat GH_PAGER=cat
	GIT_TERMINAL_PROMPT=0 GH_PROMPT_DISABLED=1 GCM_INTERACTIVE=never DEBIAN_FRONTEND=noninteractive SHLVL=1`

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

type environment map[string]string

// set adds entries of the form NAME=VALUE to e, and returns e.
func (e environment) set(entries ...string) environment {
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			e[name] = value
		}
	}
	return e
}

func (e environment) with(entries ...string) environment { return maps.Clone(e).set(entries...) }

func (e environment) list() []string {
	entries := make([]string, 0, len(e))
	for name, value := range e {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}

// makeEnvironment builds the environment that every command inherits.
func (s *sandbox) makeEnvironment(children *proc.Children, session *currentSession) {
	s.env = environment{}.set(os.Environ()...)
	s.env["PATH"] = cmp.Or(s.env["PATH"], defaultPath)
	if s.setup.Login && s.dir != "" {
		if err := s.addLoginEnvironment(children); err != nil {
			s.warn("commands do not get the login environment: %v", err)
		}
	}
	for name := range strings.FieldsSeq(wire.CredentialVariables) {
		if s.env[name] != "" && !slices.Contains(s.setup.PassEnv, name) {
			s.info.Withheld = append(s.info.Withheld, name)
			delete(s.env, name)
		}
	}
	for _, name := range []string{"PWD", "OLDPWD", "_"} {
		delete(s.env, name)
	}
	s.env.set(strings.Fields(nonInteractiveEnv)...)
	s.env["SANDGATE_SANDBOX"] = s.setup.Sandbox
	s.openTunnel(session)
	if s.dir != "" {
		s.env["TMPDIR"] = s.info.TempDir
		s.ensureHome()
		s.useOwnHome()
		s.moveCaches()
		s.addGitDefaults()
	}
	for _, name := range s.setup.SecretEnv { // A value that is replaced below can still be read in /proc.
		s.info.Secrets = append(s.info.Secrets, name+"="+s.env[name])
	}
	s.env.set(s.setup.Env...)
	s.env["PATH"] = strings.Join(slices.Concat(s.setup.Path, filepath.SplitList(s.env["PATH"])), ":")
	s.addCredentials()
	s.addPRCommand()
	s.addCertificates()
	s.configureRuntimes()
	s.info.Home = s.env["HOME"]
	for _, name := range s.setup.SecretEnv {
		s.info.Secrets = append(s.info.Secrets, name+"="+s.env[name])
	}
}
