package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// StateLink returns the path of a symbolic link to the state directory, which exists
// while this user runs a gateway from the file at the absolute path.
func StateLink(path string) (string, error) {
	dir, err := usualStateDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir+"-running", fmt.Sprintf("%.16x", sha256.Sum256([]byte(path)))), nil
}

var stateDirLine = regexp.MustCompile(`(?m)^state_dir:.*`)

// PossibleStateDirs returns the absolute path of file, and the state directories that
// a gateway started from it may have, best first. The file need not be valid, or exist.
func PossibleStateDirs(file string) (path string, dirs []string) {
	path, err := absolute(file, "")
	if err != nil {
		return "", nil
	}
	// Each place is only a guess for the caller to check, so one that cannot be found is left out.
	defaultDir, _ := DefaultStateDir()
	if os.Getenv(envName("state_dir")) != "" {
		return path, []string{defaultDir}
	}
	var written struct {
		Dir string `yaml:"state_dir"`
	}
	if data, _ := readFile(path); yaml.Unmarshal(stateDirLine.Find(data), &written) == nil && written.Dir != "" {
		written.Dir, _ = absolute(written.Dir, filepath.Dir(path))
	}
	link, _ := StateLink(path)
	linked, _ := os.Readlink(link)
	return path, slices.DeleteFunc([]string{written.Dir, linked, defaultDir}, func(dir string) bool { return dir == "" })
}
