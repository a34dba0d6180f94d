package config

import "cmp"

// Checkpoints says when copies of a sandbox's workspace are taken, and how many are kept.
type Checkpoints struct {
	// Auto takes [checkpoints](checkpoints.md) before the first call and before commands that discard work. The default is
	// on for `run` and with no file.
	//
	// It is as it was written. [Config.AutoCheckpoints] knows the default.
	Auto bool `mapstructure:"auto"`
	// Keep is how many are kept.
	Keep int `mapstructure:"keep"`
	// MaxSize is how much of the gateway's disk they may take.
	MaxSize Size `mapstructure:"max_size" config:"number"`

	autoSet bool
}

func (c *Checkpoints) normalize(at keyPath) {
	c.autoSet = at.key("auto").isSet()
	positiveOrDefault(at.key("keep"), &c.Keep, 50)
	c.MaxSize = cmp.Or(c.MaxSize, "2g")
	c.MaxSize.check(at.key("max_size"), "1m")
}

// AutoCheckpoints reports whether s gets checkpoints without anyone asking for them.
// Unless s says, it does in a run, and in a gateway that has no configuration file.
func (c *Config) AutoCheckpoints(s Sandbox) bool {
	if s.Checkpoints.autoSet {
		return s.Checkpoints.Auto
	}
	return c.File == "" || c.Program != ""
}
