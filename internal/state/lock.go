package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// A Lock is the state in which an operator left a sandbox.
type Lock struct {
	Locked bool
	// Until is when an unlocked sandbox locks again. Zero is never.
	Until  time.Time
	Reason string
	// By is the client that made the change, and Since is when.
	By    string
	Since time.Time
	// Target names the container, host or directory that the change was made for. It may be empty.
	Target string
}

// lockRecord spells the state as a word, so that a lost field cannot read as unlocked.
type lockRecord struct {
	Version int       `json:"version"`
	State   string    `json:"state"`
	Until   time.Time `json:"until,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	By      string    `json:"by,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Target  string    `json:"target,omitempty"`
}

const (
	locksDir = "locks"

	stateLocked   = "locked"
	stateUnlocked = "unlocked"
)

// LockNames lists the sandboxes that have a saved lock.
func (d *Dir) LockNames() ([]string, error) { return d.sandboxFiles(locksDir) }

// LoadLock returns the saved lock of sandbox as it was saved, even if Until has
// passed. A file that is unreadable, empty or of a newer version is an error.
// With an error, or when none is found, the Lock that it returns is locked.
func (d *Dir) LoadLock(sandbox string) (lock Lock, found bool, err error) {
	closed := Lock{Locked: true}
	name, err := fileFor(locksDir, sandbox)
	if err != nil {
		return closed, false, err
	}
	path := d.Path(name)
	// Lstat, because a dangling link is an unreadable lock, not an absent one.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return closed, false, nil
	}
	var r lockRecord
	if err := readJSON(path, &r); err != nil {
		return closed, false, fmt.Errorf("read the lock of sandbox %q: %w", sandbox, err)
	}
	if r.State != stateLocked && r.State != stateUnlocked {
		return closed, false, fmt.Errorf("read the lock of sandbox %q: %s is damaged: its state is %q", sandbox, path, r.State)
	}
	return Lock{Locked: r.State == stateLocked, Until: r.Until, Reason: r.Reason, By: r.By, Since: r.Since, Target: r.Target}, true, nil
}

// SaveLock stores lock atomically, and returns once it is on disk. With no room
// to write that a sandbox is locked, it leaves an empty file, which reads as locked.
func (d *Dir) SaveLock(sandbox string, lock Lock) error {
	name, err := fileFor(locksDir, sandbox)
	if err != nil {
		return err
	}
	r := lockRecord{Version: formatVersion, State: stateUnlocked, Until: lock.Until.UTC(), Reason: lock.Reason, By: lock.By, Since: lock.Since.UTC(), Target: lock.Target}
	if lock.Locked {
		r.State = stateLocked
	}
	err = d.writeJSON(name, r)
	if err != nil && lock.Locked && d.empty(name) == nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("save the lock of sandbox %q: %w", sandbox, err)
	}
	return nil
}

// RemoveLock forgets the lock of sandbox, if one is saved.
func (d *Dir) RemoveLock(sandbox string) error {
	return d.removeFor(locksDir, sandbox)
}
