package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/sandgate/sandgate/internal/valid"
)

// maxFileBytes bounds a configuration, policy or token file.
const maxFileBytes = 8 << 20

// A uniqueSet finds duplicates. It maps each value to the key that first used it.
type uniqueSet map[string]keyPath

func (u uniqueSet) add(at keyPath, value string) {
	if first, taken := u[value]; taken {
		at.errorf("duplicate %q: %s has it too", value, first.path)
		return
	}
	u[value] = at
}

// addName checks the name of a list item, and adds it. Names become file names,
// so those that differ only in case are duplicates.
func (u uniqueSet) addName(at keyPath, name string) {
	switch {
	case name == "":
		at.errorf("is required")
	case !valid.Name(name):
		at.errorf("%q is not a valid name: %s", name, valid.NameRule)
	default:
		u.add(at, strings.ToLower(name))
	}
}

// absolute expands ~ and ~USER, and anchors a relative path at base, or at the
// current directory if base is "".
func absolute(path, base string) (string, error) {
	if after, ok := strings.CutPrefix(path, "~"); ok {
		name, rest, _ := strings.Cut(after, "/")
		home, err := homeOf(name)
		if err != nil {
			return "", fmt.Errorf("cannot expand %s: %w", path, err)
		}
		path = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}

func homeOf(name string) (string, error) {
	if name == "" {
		return os.UserHomeDir()
	}
	u, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return u.HomeDir, nil
}

// readFile reads a small text file, without its byte order mark.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over 8 MiB: check the path", path)
	}
	return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), err
}

// splitArgv splits one command into words, and expands nothing.
func splitArgv(line string) ([]string, error) {
	parser := &shellwords.Parser{}
	argv, err := parser.Parse(line)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot split %q into words: check its quotes and brackets", line)
	case parser.Position >= 0:
		// The parser stops at an operator without an error, and drops the rest.
		return nil, fmt.Errorf("%q holds one of ; & | < >, but must be one program and its arguments", line)
	case len(argv) == 0 || argv[0] == "":
		return nil, errors.New("no program is named")
	}
	return argv, nil
}
