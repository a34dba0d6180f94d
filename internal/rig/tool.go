package rig

import (
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// toolMu keeps two tests from installing a program at once.
var toolMu sync.Mutex

// Tool returns the path of a program that scripts/tool provides, which installs it if need be.
func Tool(t testing.TB, name string) (path string) {
	t.Helper()
	Need(t, func() (err error) {
		path, err = findTool(name)
		return err
	})
	return path
}

func findTool(name string) (string, error) {
	toolMu.Lock()
	defer toolMu.Unlock()
	module, err := output(exec.Command("go", "env", "GOMOD"))
	if err != nil {
		return "", err
	}
	return output(exec.Command(filepath.Join(filepath.Dir(module), "scripts", "tool"), name))
}
