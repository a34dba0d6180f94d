package state

// This file has what is common to the directories that hold one file for each sandbox.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// unreadableSuffix ends the name of a file that was set aside because it could not be read.
const unreadableSuffix = ".unreadable"

func fileFor(dir, sandbox string) (string, error) {
	return filepath.Join(dir, sandbox+".json"), checkName("sandbox", sandbox)
}

// sandboxFiles lists the sandboxes that have a file in dir.
func (d *Dir) sandboxFiles(dir string) (names []string, err error) {
	entries, err := os.ReadDir(d.Path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the saved %s: %w", dir, err)
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && checkName("sandbox", name) == nil {
			names = append(names, name)
		}
	}
	return names, nil
}

// loadFor returns a sandbox's file in dir, or the zero value if it has none.
// A file that cannot be read is an error, and is renamed so that no save replaces it.
func loadFor[R any](d *Dir, dir, sandbox string) (record R, err error) {
	name, err := fileFor(dir, sandbox)
	if err != nil {
		return record, err
	}
	path := d.Path(name)
	if err := readJSON(path, &record); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return *new(R), errors.Join(fmt.Errorf("read the %s of sandbox %q: %w", dir, sandbox, err), os.Rename(path, path+unreadableSuffix))
	}
	return record, nil
}

func (d *Dir) saveFor(dir, sandbox string, record any) error {
	name, err := fileFor(dir, sandbox)
	if err == nil {
		err = d.writeJSON(name, record)
	}
	if err != nil {
		return fmt.Errorf("save the %s of sandbox %q: %w", dir, sandbox, err)
	}
	return nil
}

// removeFor deletes a sandbox's file in dir, and any that was set aside. A missing one is no error.
func (d *Dir) removeFor(dir, sandbox string) error {
	name, err := fileFor(dir, sandbox)
	if err == nil {
		err = errors.Join(d.remove(name), d.remove(name+unreadableSuffix))
	}
	if err != nil {
		return fmt.Errorf("remove the %s of sandbox %q: %w", dir, sandbox, err)
	}
	return nil
}
