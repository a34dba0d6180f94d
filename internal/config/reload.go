package config

import "slices"

// Succeed readies c to take the place of the running configuration. The keys
// that only a restart changes get their running values back, and those that
// differed are returned.
func (c *Config) Succeed(running *Config) (needRestart []string, err error) {
	next, now := c.Listen, running.Listen
	differs := func(key string, changed bool) {
		if changed {
			needRestart = append(needRestart, key)
		}
	}
	tlsSwitched := (next.TLSCert == "") != (now.TLSCert == "")
	differs("state_dir", c.StateDir != running.StateDir)
	differs("listen.http", next.HTTP != now.HTTP)
	differs("listen.tls_cert", tlsSwitched)
	differs("listen.allowed_origins", !slices.Equal(next.AllowedOrigins, now.AllowedOrigins))
	differs("listen.ssh", next.SSH != now.SSH && (next.SSH != "" || !now.SSHMayMove))
	differs("log.format", c.Log.Format != running.Log.Format)

	// What stays in use stays private, although the file no longer names it.
	l := &load{file: c.File, origins: map[string]origin{}}
	if c.StateDir != running.StateDir {
		l.private = append(l.private, privatePath{"the state directory in use", running.StateDir})
	}
	c.StateDir, c.Listen, c.Log.Format = running.StateDir, now, running.Log.Format
	if !tlsSwitched {
		c.Listen.TLSCert, c.Listen.TLSKey = next.TLSCert, next.TLSKey
	} else if now.TLSKey != "" {
		l.private = append(l.private, privatePath{"the TLS key in use", now.TLSKey})
	}
	top := place{load: l}
	c.checkWorkspaces(top.key("sandboxes"))
	c.checkMounts(top.key("templates"))
	return needRestart, l.err()
}
