package config

import (
	"fmt"
	"os"
	"path/filepath"
)

// DefaultStateDir returns the state directory of a gateway whose configuration
// names none: SANDGATE_STATE_DIR, or sandgate under XDG_STATE_HOME or ~/.local/state.
func DefaultStateDir() (string, error) {
	if dir := os.Getenv(envName("state_dir")); dir != "" {
		return absolute(dir, "")
	}
	return usualStateDir()
}

func usualStateDir() (string, error) {
	if home := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, "sandgate"), nil
	}
	dir, err := absolute("~/.local/state/sandgate", "")
	if err != nil {
		return "", fmt.Errorf("no place for the state directory: %w; set SANDGATE_STATE_DIR", err)
	}
	return dir, nil
}

func (c *Config) normalizeStateDir(at keyPath) {
	if c.StateDir == "" {
		var err error
		if c.StateDir, err = DefaultStateDir(); err != nil {
			at.errorf("%v", err)
		}
	}
	at.resolvePrivate(&c.StateDir, "the state directory")
}
