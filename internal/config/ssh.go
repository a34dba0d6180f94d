package config

import "github.com/sandgate/sandgate/sshopts"

// SSH reaches a host over SSH.
type SSH struct {
	// Host is `[USER@]HOST`, or an alias from ssh_config. It is required.
	Host string `mapstructure:"host"`
	// Port is the TCP port. The default is ssh_config's, else 22.
	Port int `mapstructure:"port"`
	// IdentityFile is the only key offered, with its `KEY-cert.pub`. A key with a passphrase must be in ssh-agent. The
	// default is ssh-agent, then ssh_config's.
	IdentityFile string `mapstructure:"identity_file"`
	// KnownHostsFile records a new host's key. A changed key is refused. The default is `~/.ssh/known_hosts`.
	KnownHostsFile string `mapstructure:"known_hosts_file"`
	// AllowUnknownHosts checks and records no host key.
	AllowUnknownHosts bool `mapstructure:"allow_unknown_hosts"`
	// SSHOptions are `Name=value` items from an [allowlist](backends.md), which leaves out `ProxyCommand`.
	SSHOptions []string `mapstructure:"ssh_options"`
	// AllowUnsafeSSHOptions lifts that allowlist. No flag or variable sets it.
	AllowUnsafeSSHOptions bool `mapstructure:"allow_unsafe_ssh_options"`
	// ConfigFile replaces your ssh_config, as `ssh -F` does.
	ConfigFile string `mapstructure:"config_file"`
}

func (s *Sandbox) normalizeSSH(sandbox keyPath) {
	if s.WorkingDir == "" {
		sandbox.key("working_dir").errorf("is required for ssh: give an absolute path on the host")
	}
	ssh, at := s.SSH, sandbox.key("ssh")
	if ssh.Host == "" {
		at.key("host").errorf("is required: give HOST, USER@HOST or an alias from ssh_config")
	} else if err := sshopts.CheckDestination(ssh.Host); err != nil {
		at.key("host").errorf("%v", err)
	}
	if ssh.Port < 0 || ssh.Port > 65535 {
		at.key("port").errorf("%d is not a port: use 1 to 65535", ssh.Port)
	}
	at.key("identity_file").resolvePrivate(&ssh.IdentityFile, "an SSH key")
	at.key("known_hosts_file").resolvePrivate(&ssh.KnownHostsFile, "a known_hosts file")
	at.key("config_file").resolvePrivate(&ssh.ConfigFile, "an ssh_config file")
	if _, err := sshopts.Check(ssh.SSHOptions, ssh.AllowUnsafeSSHOptions); err != nil {
		at.key("ssh_options").errorf("%v", err)
	}
	if ssh.AllowUnsafeSSHOptions {
		at.key("allow_unsafe_ssh_options").warnf("sandbox %q may use SSH options that run commands on the gateway's machine", s.Name)
	}
	if ssh.AllowUnknownHosts {
		at.key("allow_unknown_hosts").warnf("sandbox %q accepts any host key, so another machine could pose as its host", s.Name)
	}
}
