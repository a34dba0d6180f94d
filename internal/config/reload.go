package config

import "slices"

// KeepRestartOnly prepares c for a reload. Some keys change only at a restart: it
// copies their values from running into c, and returns the keys that differed.
func (c *Config) KeepRestartOnly(running *Config) (needRestart []string, err error) {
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
	differs("listen.public_url", next.PublicURL != now.PublicURL)
	differs("listen.ssh", next.SSH != now.SSH && (next.SSH != "" || !now.SSHIsDefault))
	differs("log.format", c.Log.Format != running.Log.Format)

	// A state directory or TLS key that is still in use must stay hidden from sandboxes.
	l := &loader{file: c.File, origins: map[string]origin{}}
	if c.StateDir != running.StateDir {
		l.private = append(l.private, privatePath{"the state directory in use", running.StateDir})
	}
	c.StateDir, c.Listen, c.Log.Format = running.StateDir, now, running.Log.Format
	if !tlsSwitched {
		c.Listen.TLSCert, c.Listen.TLSKey = next.TLSCert, next.TLSKey
	} else if now.TLSKey != "" {
		l.private = append(l.private, privatePath{"the TLS key in use", now.TLSKey})
	}
	c.checkPrivateFiles(keyPath{loader: l})
	return needRestart, l.err()
}
