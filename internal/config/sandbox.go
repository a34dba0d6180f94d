package config

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/valid"
)

// A Sandbox is one place where commands run. Exactly one of Docker, Kubernetes,
// SSH and Local is set.
type Sandbox struct {
	// Name is the sandbox's name. It is required.
	Name string `mapstructure:"name"`
	// WorkingDir is where commands start. `ssh` and `local` require it. The default is the container's.
	WorkingDir string `mapstructure:"working_dir"`
	Common     `mapstructure:",squash"`

	Docker     *Docker     `mapstructure:"docker"`
	Kubernetes *Kubernetes `mapstructure:"kubernetes"`
	SSH        *SSH        `mapstructure:"ssh"`
	Local      *Local      `mapstructure:"local"`
}

// Common holds the keys that a Sandbox and a Template both have.
type Common struct {
	// Lock is `locked` or `unlocked`, until an operator changes it.
	Lock string `mapstructure:"lock"`
	// Env are `NAME=VALUE` items for every command. Nothing is expanded, not even `$PATH`.
	Env []string `mapstructure:"env"`
	// PassEnv are the credentials that commands may inherit, such as `GITHUB_TOKEN` or `SSH_AUTH_SOCK`.
	PassEnv []string `mapstructure:"pass_env"`
	// Path are directories to put before the `PATH`. A local sandbox can read them.
	Path []string `mapstructure:"path"`
	// SecretEnv are the variables whose values are masked in output.
	SecretEnv []string `mapstructure:"secret_env"`
	// Writable is where files may be written, beside `working_dir` and the temp directory. Once it is set, the kernel
	// [confines every command](security.md).
	Writable []string `mapstructure:"writable"`
	// SpawnCheck judges each program as it starts. `auto` warns where it cannot, `require` refuses to run there, and `off`
	// lets `sudo` work.
	SpawnCheck string `mapstructure:"spawn_check"`
	// EditorWritable are more directories for the editor and file transfers. It confines no command, and is refused with
	// `writable` or local isolation.
	EditorWritable []string `mapstructure:"editor_writable"`
	// AllowHosts are the hosts and presets, such as `npm`, that commands reach [through the gateway](git-gate.md).
	//
	// [ParseHosts] reads it.
	AllowHosts []string `mapstructure:"allow_hosts"`
	// Shell is a program and its arguments, such as `bash -o pipefail`. The default is `bash`, else `sh`.
	Shell string `mapstructure:"shell"`
	// RunnerPath is a mounted copy of the runner (Sandgate's program inside the sandbox), for when no directory is both
	// writable and executable.
	RunnerPath string `mapstructure:"runner_path"`
	// MaxTimeout caps the timeout of every command and job.
	//
	// Zero is no cap.
	MaxTimeout time.Duration `mapstructure:"max_timeout"`
	Git        GitIdentity   `mapstructure:"git"`

	Checkpoints Checkpoints `mapstructure:"checkpoints"`
	// Policy is complete once loaded: keys that the sandbox's own block leaves
	// out come from the top-level one.
	Policy Policy `mapstructure:"policy"`
}

// The values of Common.Lock.
const (
	Locked   = "locked"
	Unlocked = "unlocked"
)

// The values of Common.SpawnCheck.
const (
	SpawnCheckAuto    = "auto"
	SpawnCheckRequire = "require"
	SpawnCheckOff     = "off"
)

// GitIdentity signs the commits of a sandbox whose git has no identity.
type GitIdentity struct {
	// Name is the author of commits where git has none. In a local sandbox it replaces yours.
	Name string `mapstructure:"name"`
	// Email is that author's address.
	Email string `mapstructure:"email"`
}

// ShellArgv splits Shell into words. It returns nil when Shell is unset.
func (s Sandbox) ShellArgv() ([]string, error) {
	if s.Shell == "" {
		return nil, nil
	}
	argv, err := splitArgv(s.Shell)
	if err != nil {
		return nil, fmt.Errorf("the shell of sandbox %q: %w", s.Name, err)
	}
	return argv, nil
}

func (c *Config) normalizeSandboxes(at keyPath) {
	if len(c.Sandboxes)+len(c.Templates) == 0 {
		at.errorf("list at least one sandbox, such as {name: box, docker: {container: NAME}}, or a template")
	}
	names := uniqueSet{}
	for i := range c.Sandboxes {
		names.addName(at.item(i).key("name"), c.Sandboxes[i].Name)
		c.Sandboxes[i].normalize(at.item(i), c.Policy)
	}
}

func (s *Sandbox) normalize(at keyPath, parent Policy) {
	s.normalizeBackend(at)
	s.normalizeCommon(at, parent)
}

// normalizeCommon fills in and checks the keys that a template has too.
func (s *Sandbox) normalizeCommon(at keyPath, parent Policy) {
	cleanSandboxPath(at.key("working_dir"), &s.WorkingDir)
	cleanSandboxPath(at.key("runner_path"), &s.RunnerPath)
	for i := range s.Writable {
		cleanSandboxPath(at.key("writable").item(i), &s.Writable[i])
	}
	for i := range s.EditorWritable {
		cleanSandboxPath(at.key("editor_writable").item(i), &s.EditorWritable[i])
	}
	if len(s.EditorWritable) > 0 && (len(s.Writable) > 0 || s.Local != nil && !s.Local.Unconfined) {
		at.key("editor_writable").errorf("cannot work where writable is set or a local sandbox is isolated, since the kernel then confines the editor along with the commands: list these directories under writable")
	}
	at.key("lock").oneOf(&s.Lock, Locked, Locked, Unlocked)
	at.key("spawn_check").oneOf(&s.SpawnCheck, SpawnCheckAuto, SpawnCheckAuto, SpawnCheckRequire, SpawnCheckOff)
	s.checkEnv(at)
	s.normalizePath(at.key("path"))
	s.checkAllowHosts(at.key("allow_hosts"))
	if _, err := s.ShellArgv(); err != nil {
		at.key("shell").errorf("%v", err)
	}
	if s.MaxTimeout < 0 {
		at.key("max_timeout").errorf("cannot be negative")
	}
	if strings.ContainsAny(s.Git.Name+s.Git.Email, "<>\n") {
		at.key("git").errorf("name and email cannot hold <, > or a newline")
	}
	s.Checkpoints.normalize(at.key("checkpoints"))
	s.Policy.normalize(at.key("policy"), parent)
}

func (s *Sandbox) normalizeBackend(at keyPath) {
	// A bare "local:" is null to YAML, but plain in its meaning.
	if s.Local == nil && at.key("local").isWritten() {
		s.Local = &Local{}
	}
	var kinds []string
	if s.Docker != nil {
		kinds = append(kinds, "docker")
		s.Docker.check(at.key("docker"))
	}
	if s.Kubernetes != nil {
		kinds = append(kinds, "kubernetes")
		s.Kubernetes.normalize(at.key("kubernetes"))
	}
	if s.SSH != nil {
		kinds = append(kinds, "ssh")
		s.normalizeSSH(at)
	}
	if s.Local != nil {
		kinds = append(kinds, "local")
		s.normalizeLocal(at)
	}
	switch {
	case len(kinds) > 1:
		at.errorf("sandbox %q has %s: keep one", s.Name, strings.Join(kinds, " and "))
	case len(kinds) == 1:
	case at.key("docker").isWritten():
		at.key("docker").errorf("is empty: give its container")
	case at.key("kubernetes").isWritten():
		at.key("kubernetes").errorf("is empty: give its pod")
	case at.key("ssh").isWritten():
		at.key("ssh").errorf("is empty: give its host")
	default:
		at.errorf("sandbox %q needs one of docker, ssh and local, or kubernetes", s.Name)
	}
}

// cleanSandboxPath cleans an optional path inside the sandbox, which must be absolute.
func cleanSandboxPath(at keyPath, p *string) {
	switch {
	case *p == "":
	case !path.IsAbs(*p):
		at.errorf("%q is a path inside the sandbox, so it must be absolute (~ is not expanded there)", *p)
	default:
		*p = path.Clean(*p)
	}
}

func (s *Sandbox) checkEnv(at keyPath) {
	names := uniqueSet{}
	for i, entry := range s.Env {
		name, value, ok := strings.Cut(entry, "=")
		if at := at.key("env").item(i); !ok || !valid.EnvName(name) {
			at.errorf("%.40q does not start NAME=VALUE, with a name of letters, digits and _", name)
		} else {
			names.add(at, name)
			warnOfUnexpanded(at, name, value)
		}
	}
	checkEnvNames(at.key("pass_env"), s.PassEnv)
	checkEnvNames(at.key("secret_env"), s.SecretEnv)
}

// warnOfUnexpanded warns of a value that was plainly written for a shell to expand. Any other $ may
// be part of a password, so the warning does not quote the value either.
func warnOfUnexpanded(at keyPath, name, value string) {
	switch found := regexp.MustCompile(`\$\{?(PATH|HOME|` + name + `)\b`).FindStringSubmatch(value); {
	case found == nil:
	case found[1] == "PATH":
		at.warnf("$PATH is not expanded in the value of %s: to put directories before the PATH, list them in the sandbox's key path", name)
	default:
		at.warnf("$%s is not expanded in the value of %s: write the value out", found[1], name)
	}
}

func (s *Sandbox) normalizePath(at keyPath) {
	for i, dir := range s.Path {
		if strings.ContainsAny(dir, ":\x00") {
			at.item(i).errorf("%q is not one directory: give each as an item of its own, with no colon", dir)
		} else {
			cleanSandboxPath(at.item(i), &s.Path[i])
		}
	}
}

func checkEnvNames(at keyPath, entries []string) {
	for i, entry := range entries {
		if name, _, _ := strings.Cut(entry, "="); !valid.EnvName(entry) {
			at.item(i).errorf("the entry for %.40q must be a bare variable name; values go in env", name)
		}
	}
}
