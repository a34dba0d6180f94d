package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// formatVersion is written into every stored file.
const formatVersion = 1

// write replaces name so that a crash leaves the old content or the new.
func (d *Dir) write(name string, data []byte) error {
	path := d.Path(name)
	parent := filepath.Dir(path)
	if err := os.Mkdir(parent, 0o700); err == nil {
		if err := SyncDir(d.path); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	tmp, err := os.CreateTemp(parent, ".new-*")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
		return err
	}
	return SyncDir(parent)
}

// empty truncates or creates name, and syncs it. Unlike write, it nearly always works on a full disk.
func (d *Dir) empty(name string) error {
	f, err := os.OpenFile(d.Path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close(), SyncDir(filepath.Dir(f.Name())))
}

// remove deletes name durably. A missing file is not an error.
func (d *Dir) remove(name string) error {
	err := os.Remove(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(d.Path(name)))
}

// SyncDir flushes a directory to disk, so that a file created, renamed or removed in it stays so after a crash.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d *Dir) writeJSON(name string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return d.write(name, append(data, '\n'))
}

// readJSON decodes the file at path once its version is known to be readable.
func readJSON(path string, record any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if len(data) == 0 {
		return fmt.Errorf("%s is empty", path)
	}
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	if header.Version < 1 {
		return fmt.Errorf("%s is damaged: it has no format version", path)
	}
	if header.Version > formatVersion {
		return fmt.Errorf("%s has format version %d, and this sandgate reads up to %d: upgrade sandgate", path, header.Version, formatVersion)
	}
	if err := json.Unmarshal(data, record); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}
