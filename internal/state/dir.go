// Package state keeps what a gateway must remember between runs: generated
// tokens and keys, each sandbox's lock, and the address at which it listens.
//
//	serve.lock          held by the gateway that owns the directory
//	address.json        where that gateway listens
//	id.json             the id in the labels of the gateway's containers
//	tokens/CLIENT       a generated token
//	ssh_host_key        the SSH door's own key
//	keys/CLIENT         a generated SSH key
//	locks/SANDBOX.json  a lock that an operator has set
//	sandboxes/NAME.json a sandbox that was made on demand or registered
package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A Dir is a state directory that this process owns. It is safe for concurrent use.
type Dir struct {
	path  string
	owner *os.File // flocked until Close

	generating sync.Mutex // held while a token, a key or the id is read and, if missing, generated
}

// Open creates dir if need be, makes it private and takes ownership of it. It
// fails while another gateway owns it. Ownership ends with Close or with the
// process, so a crash leaves nothing to clean up.
func Open(dir string) (*Dir, error) {
	if dir == "" {
		return nil, errors.New("no state directory is set: set state_dir")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the state directory: %w", err)
	}
	if err := makePrivate(dir); err != nil {
		return nil, fmt.Errorf("cannot use %s as the state directory: %w; set state_dir to a directory of this user's own", dir, err)
	}
	owner, err := os.OpenFile(filepath.Join(dir, "serve.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	if err := unix.Flock(int(owner.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = owner.Close()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock the state directory %s: %w; set state_dir to a local file system", dir, err)
		}
		at := ""
		if address, err := ReadAddress(dir); err == nil {
			at = " (at " + address.URL + ")"
		}
		return nil, fmt.Errorf("the state directory %s is in use by another sandgate serve%s: "+
			"stop that one, or give this one its own state_dir or SANDGATE_STATE_DIR", dir, at)
	}
	d := &Dir{path: dir, owner: owner}
	// After a crash, another program may be listening at the old address, and
	// clients would hand it their tokens.
	if err := d.remove(addressFile); err != nil {
		_ = owner.Close()
		return nil, fmt.Errorf("forget the last gateway's address: %w", err)
	}
	return d, nil
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return err
	case info.Mode()&os.ModeSticky != 0:
		return errors.New("it is shared between users")
	case info.Mode().Perm() != 0o700:
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// Close removes the saved address and unlocks the directory. Closing twice does nothing.
func (d *Dir) Close() error {
	if _, err := d.owner.Stat(); errors.Is(err, os.ErrClosed) {
		return nil
	}
	// A child between fork and exec shares the descriptor, so closing alone
	// might not release the lock at once.
	return errors.Join(d.remove(addressFile), unix.Flock(int(d.owner.Fd()), unix.LOCK_UN), d.owner.Close())
}

// Path returns the absolute path of name inside the directory.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// checkName refuses a name that is unsafe as a file name: empty, hidden, or with a slash.
func checkName(kind, name string) error {
	if name == "" || name[0] == '.' || strings.ContainsAny(name, "/\x00") {
		return fmt.Errorf("%q is not a valid %s name", name, kind)
	}
	return nil
}

const idFile = "id.json"

type idRecord struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// ID returns the id that marks this gateway's containers, and generates it on the
// first call. It stays the same when the directory moves or the machine is renamed.
func (d *Dir) ID() (string, error) {
	d.generating.Lock()
	defer d.generating.Unlock()
	var r idRecord
	err := readJSON(d.Path(idFile), &r)
	if errors.Is(err, fs.ErrNotExist) {
		r = idRecord{Version: formatVersion, ID: strings.ToLower(rand.Text()[:10])}
		err = d.writeJSON(idFile, r)
	} else if err == nil && r.ID == "" {
		err = fmt.Errorf("%s is damaged: it has no id", d.Path(idFile))
	}
	if err != nil {
		return "", fmt.Errorf("the gateway's id: %w", err)
	}
	return r.ID, nil
}

const addressFile = "address.json"

// An Address says where the running gateway listens, with the ports that it was given.
type Address struct {
	URL string `json:"url"`
	// SSH is the host:port of the SSH door, if there is one.
	SSH string `json:"ssh,omitempty"`
}

type addressRecord struct {
	Version int `json:"version"`
	Address
}

// SaveAddress stores address, by which the command line finds the gateway. Close removes it.
func (d *Dir) SaveAddress(address Address) error {
	if err := d.writeJSON(addressFile, addressRecord{Version: formatVersion, Address: address}); err != nil {
		return fmt.Errorf("save the gateway's address: %w", err)
	}
	return nil
}

// ReadAddress returns the address of the gateway that runs from dir. It takes no
// lock. The error wraps fs.ErrNotExist when there is none.
func ReadAddress(dir string) (Address, error) {
	path := filepath.Join(dir, addressFile)
	var r addressRecord
	err := readJSON(path, &r)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Address{}, fmt.Errorf("no gateway is running (%w): start sandgate serve, or name another with --config or SANDGATE_URL", err)
	case err != nil:
		return Address{}, fmt.Errorf("read the gateway's address: %w", err)
	case r.URL == "":
		return Address{}, fmt.Errorf("%s has no url: restart sandgate serve", path)
	}
	return r.Address, nil
}
