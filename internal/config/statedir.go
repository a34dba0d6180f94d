package config

import (
	"crypto/sha256"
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
	if !c.Run {
		return
	}
	// The directory above stays private as a whole, since it holds the tokens of the other gateways.
	if c.Project == "" {
		at.errorf("the current directory cannot be found: change to the project's directory")
	}
	c.StateDir = c.ProjectDir(c.StateDir)
}

// ProjectDir returns the directory for the runs of c's project, and of its file if it has one.
func (c *Config) ProjectDir(defaultDir string) string {
	sum := sha256.Sum256([]byte(c.Project + "\x00" + c.File))
	return filepath.Join(RunsDir(defaultDir), fmt.Sprintf("%.24s-%.6x", sandboxNameFor(filepath.Base(c.Project)), sum))
}

// SetProgram adapts a configuration from a file to a run of program, started in the current directory.
func (c *Config) SetProgram(program string) { c.Program, c.Project = program, Flags{}.project() }

// RunsDir returns where, in the default state directory, each project of sandgate run has its own.
func RunsDir(defaultDir string) string { return filepath.Join(defaultDir, "runs") }
