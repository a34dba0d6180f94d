package runner

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/libp2p/go-yamux/v5"
	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/runner/proc"
)

// credentials are the variables that would let a command push or merge by itself.
const credentials = `GITHUB_TOKEN GH_TOKEN GITHUB_ENTERPRISE_TOKEN GH_ENTERPRISE_TOKEN GITHUB_PAT GITHUB_PERSONAL_ACCESS_TOKEN
	GITLAB_TOKEN GITLAB_ACCESS_TOKEN GITLAB_PRIVATE_TOKEN GL_TOKEN GLAB_TOKEN CI_JOB_TOKEN
	GITEA_TOKEN FORGEJO_TOKEN BITBUCKET_TOKEN SSH_AUTH_SOCK SANDGATE_TOKEN`

// unattended keeps programs from waiting for a person. SHLVL stops bash from
// taking itself for sshd's child and reading .bashrc at every call.
const unattended = `GIT_EDITOR=true EDITOR=true VISUAL=true PAGER=cat GIT_PAGER=cat GH_PAGER=cat
	GIT_TERMINAL_PROMPT=0 GH_PROMPT_DISABLED=1 GCM_INTERACTIVE=never DEBIAN_FRONTEND=noninteractive SHLVL=1`

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

type environment map[string]string

// set takes entries of the form NAME=VALUE.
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

// makeEnvironment settles what every command inherits.
func (s *site) makeEnvironment(children *proc.Children, session *yamux.Session) {
	s.env = environment{}.set(os.Environ()...)
	s.env["PATH"] = cmp.Or(s.env["PATH"], defaultPath)
	if s.setup.Login && s.dir != "" {
		if err := s.addLoginEnvironment(children); err != nil {
			s.warn("commands do not get the login environment: %v", err)
		}
	}
	for name := range strings.FieldsSeq(credentials) {
		if s.env[name] != "" && !slices.Contains(s.setup.PassEnv, name) {
			s.info.Withheld = append(s.info.Withheld, name)
			delete(s.env, name)
		}
	}
	for _, name := range []string{"PWD", "OLDPWD", "_"} {
		delete(s.env, name)
	}
	s.env.set(strings.Fields(unattended)...)
	s.env["SANDGATE_SANDBOX"] = s.setup.Sandbox
	s.openTunnel(session)
	if s.dir != "" {
		s.env["TMPDIR"] = s.info.TempDir
		s.ensureHome()
		s.moveCaches()
		s.addGitDefaults()
	}
	s.env.set(s.setup.Env...)
	s.info.Home = s.env["HOME"]
	for _, name := range s.setup.SecretEnv {
		s.info.Secrets = append(s.info.Secrets, name+"="+s.env[name])
	}
}

func (s *site) spareHome() string { return filepath.Join(s.dir, "home") }

// ensureHome replaces a home that build caches could not be written to. Docker
// gives / to a user who has no account.
func (s *site) ensureHome() {
	if home := s.env["HOME"]; home != "/" && syscall.Access(home, unix.W_OK) == nil {
		return
	}
	if os.MkdirAll(s.spareHome(), 0o700) == nil {
		s.env["HOME"] = s.spareHome()
	}
}
