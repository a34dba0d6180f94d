// Package config reads and checks the gateway's configuration.
package config

import "time"

// Config is a checked configuration. Defaults are filled in, and every path on
// the gateway's side is absolute.
type Config struct {
	// File is where the configuration came from, or "" if it came from flags.
	File string `mapstructure:"-"`
	// Warnings are settings that weaken the gateway, for serve to print.
	Warnings []string `mapstructure:"-"`

	StateDir  string    `mapstructure:"state_dir"`
	Listen    Listen    `mapstructure:"listen"`
	Clients   []Client  `mapstructure:"clients"`
	Policy    Policy    `mapstructure:"policy"`
	Limits    Limits    `mapstructure:"limits"`
	Sandboxes []Sandbox `mapstructure:"sandboxes"`
}

// Listen says where the front doors are.
type Listen struct {
	HTTP    string `mapstructure:"http"`
	TLSCert string `mapstructure:"tls_cert"`
	TLSKey  string `mapstructure:"tls_key"`
	// AllowedOrigins are the web origins whose pages may call the HTTP door.
	AllowedOrigins []string `mapstructure:"allowed_origins"`
}

// A Client is an agent or an operator. One with neither TokenEnv nor TokenFile
// gets a generated token, which is kept in the state directory.
type Client struct {
	Name      string   `mapstructure:"name"`
	TokenEnv  string   `mapstructure:"token_env"`
	TokenFile string   `mapstructure:"token_file"`
	Operator  bool     `mapstructure:"operator"`
	Sandboxes []string `mapstructure:"sandboxes"`
}

// Policy picks the rules for each state of the lock. An entry of Locked or
// Unlocked is the name of a built-in policy or the path of a file.
type Policy struct {
	Locked            []string  `mapstructure:"locked"`
	Unlocked          []string  `mapstructure:"unlocked"`
	ProtectedBranches []string  `mapstructure:"protected_branches"`
	Mode              string    `mapstructure:"mode"`
	DisableRules      []string  `mapstructure:"disable_rules"`
	AllowSecretFiles  []string  `mapstructure:"allow_secret_files"`
	Wrappers          []Wrapper `mapstructure:"wrappers"`
}

// The values of Policy.Mode.
const (
	ModeEnforce = "enforce"
	ModeLogOnly = "log_only"
)

// A Wrapper describes a program that runs the command in its arguments.
type Wrapper struct {
	// Command is the program and any subcommands, such as "mytool run".
	Command string `mapstructure:"command"`
	// ValueFlags are the flags that take a value.
	ValueFlags []string `mapstructure:"value_flags"`
	// Operands counts the arguments between the flags and the command.
	Operands int `mapstructure:"operands"`
}

// Limits bounds what one call may ask for.
type Limits struct {
	// MaxBodyBytes bounds the JSON of a tool call. The default is 64 MiB.
	MaxBodyBytes int64 `mapstructure:"max_body_bytes"`
	// MaxOutputChars bounds each stream in a tool result. The default is 30,000.
	MaxOutputChars int `mapstructure:"max_output_chars"`
}

// A Sandbox is one place where commands run. Exactly one of Docker, SSH and
// Local is set.
type Sandbox struct {
	Name       string   `mapstructure:"name"`
	WorkingDir string   `mapstructure:"working_dir"`
	Lock       string   `mapstructure:"lock"`
	Env        []string `mapstructure:"env"`
	PassEnv    []string `mapstructure:"pass_env"`
	Writable   []string `mapstructure:"writable"`
	// Shell is a one-line argv that replaces bash, such as "bash -o pipefail".
	Shell string `mapstructure:"shell"`
	// RunnerPath names a copy of the runner that is already in the sandbox.
	RunnerPath string `mapstructure:"runner_path"`
	// MaxTimeout caps every command's timeout. Zero is no cap.
	MaxTimeout time.Duration `mapstructure:"max_timeout"`
	Git        GitIdentity   `mapstructure:"git"`
	// Policy is complete once loaded: keys that the sandbox's own block leaves
	// out come from the top-level one.
	Policy Policy `mapstructure:"policy"`

	Docker *Docker `mapstructure:"docker"`
	SSH    *SSH    `mapstructure:"ssh"`
	Local  *Local  `mapstructure:"local"`
}

// The values of Sandbox.Lock.
const (
	Locked   = "locked"
	Unlocked = "unlocked"
)

// GitIdentity signs the commits of a sandbox whose git has no identity.
type GitIdentity struct {
	Name  string `mapstructure:"name"`
	Email string `mapstructure:"email"`
}

// Docker reaches a running container.
type Docker struct {
	Container string `mapstructure:"container"`
	User      string `mapstructure:"user"`
	Host      string `mapstructure:"host"`
}

// SSH reaches a host over SSH.
type SSH struct {
	Host                  string   `mapstructure:"host"`
	Port                  int      `mapstructure:"port"`
	IdentityFile          string   `mapstructure:"identity_file"`
	KnownHostsFile        string   `mapstructure:"known_hosts_file"`
	AllowUnknownHosts     bool     `mapstructure:"allow_unknown_hosts"`
	SSHOptions            []string `mapstructure:"ssh_options"`
	AllowUnsafeSSHOptions bool     `mapstructure:"allow_unsafe_ssh_options"`
	// ConfigFile replaces the operator's ssh_config, as ssh -F does.
	ConfigFile string `mapstructure:"config_file"`
}

// Local runs commands on the gateway's own machine.
type Local struct{}
