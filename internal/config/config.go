// Package config reads and checks the gateway's configuration.
//
// Each section has one file, with its type and a normalize method that fills in
// defaults and reports what is wrong. To add a key, add a tagged field and any
// check to that file: strict parsing and SANDGATE_* overrides follow from the
// type. A new section also gets a field and a line in this file.
//
// The first paragraph of a field's comment is the key's row in docs/configuration.md.
// After a change, run go generate ./internal/docgen.
package config

import "cmp"

// Config is a checked configuration. Defaults are filled in, and every path on
// the gateway's side is absolute.
type Config struct {
	// File is where the configuration came from, or "" if it came from flags.
	File string `mapstructure:"-"`
	// Warnings are settings that weaken the gateway, for serve to print.
	Warnings []string `mapstructure:"-"`
	// Private lists the gateway's own files, which no local sandbox may see.
	Private []string `mapstructure:"-"`
	// Project is the directory from which the other commands find the gateway, without symlinks: the
	// local workspace of the flags, or else where it was started. A serve with a file has none.
	Project string `mapstructure:"-"`
	// Run and Program are those of [Flags]. With a file, only Program is set.
	Run     bool   `mapstructure:"-"`
	Program string `mapstructure:"-"`
	// policyFiles let a reload tell which of them were edited.
	policyFiles []policyFile

	// StateDir is the [state directory](#the-state-directory). The default is `$XDG_STATE_HOME/sandgate`, else
	// `~/.local/state/sandgate`.
	StateDir  string     `mapstructure:"state_dir"`
	Listen    Listen     `mapstructure:"listen"`
	Clients   []Client   `mapstructure:"clients"`
	Policy    Policy     `mapstructure:"policy"`
	Limits    Limits     `mapstructure:"limits"`
	Log       Log        `mapstructure:"log"`
	Audit     Audit      `mapstructure:"audit"`
	Sandboxes []Sandbox  `mapstructure:"sandboxes"`
	Forges    []Forge    `mapstructure:"forges"`
	Templates []Template `mapstructure:"templates"`
	Notify    []Receiver `mapstructure:"notify"`

	Credentials []Credential `mapstructure:"credentials"`
}

// normalize fills in defaults and checks every section. A section comes after those that it refers to.
func (c *Config) normalize(top keyPath) {
	c.normalizeStateDir(top.key("state_dir"))
	if c.Run {
		c.Listen.HTTP = cmp.Or(c.Listen.HTTP, "127.0.0.1:0")
	}
	c.Listen.normalize(top.key("listen"))
	c.Limits.normalize(top.key("limits"))
	c.Audit.normalize(top.key("audit"))
	c.Log.normalize(top.key("log"))
	c.Policy.normalize(top.key("policy"), defaultPolicy())
	c.normalizeSandboxes(top.key("sandboxes"))
	c.normalizeTemplates(top.key("templates"))
	c.checkRuleList(top, disabledRules)
	c.checkRuleList(top, askedRules)
	c.normalizeClients(top.key("clients"))
	c.normalizeSSHListen(top.key("listen").key("ssh"))
	c.normalizeForges(top.key("forges"))
	c.normalizeCredentials(top.key("credentials"))
	for i := range c.Notify {
		c.Notify[i].normalize(top.key("notify").item(i))
	}
	c.checkPrivateFiles(top)
}
