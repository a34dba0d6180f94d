// Package config reads and checks the gateway's configuration.
//
// Each section has one file, with its type and a settle method that fills in
// defaults and reports what is wrong. To add a key, add a tagged field and any
// check to that file: strict parsing and SANDGATE_* overrides follow from the
// type. A new section also gets a field and a line in this file.
package config

// Config is a checked configuration. Defaults are filled in, and every path on
// the gateway's side is absolute.
type Config struct {
	// File is where the configuration came from, or "" if it came from flags.
	File string `mapstructure:"-"`
	// Warnings are settings that weaken the gateway, for serve to print.
	Warnings []string `mapstructure:"-"`
	// Private lists the gateway's own files, which no local sandbox may see.
	Private []string `mapstructure:"-"`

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
}

// settle completes and checks every section, those that others refer to first.
func (c *Config) settle(top place) {
	c.settleStateDir(top.key("state_dir"))
	c.Listen.settle(top.key("listen"))
	c.Limits.settle(top.key("limits"))
	c.Audit.settle(top.key("audit"))
	c.Log.settle(top.key("log"))
	c.Policy.settle(top.key("policy"), defaultPolicy())
	c.settleSandboxes(top.key("sandboxes"))
	c.settleTemplates(top.key("templates"))
	c.checkDisabledRules(top)
	c.settleClients(top.key("clients"))
	c.settleSSHDoor(top.key("listen").key("ssh"))
	c.settleForges(top.key("forges"))
	c.checkWorkspaces(top.key("sandboxes"))
	c.checkMounts(top.key("templates"))
}
