// Package state keeps what a gateway must remember between runs: generated
// tokens and keys, each sandbox's lock, and the address at which it listens.
//
//	serve.lock          held by the gateway that owns the directory
//	address.json        where that gateway listens
//	project.json        the directory from which the command line finds it
//	id.json             the id in the labels of the gateway's containers
//	tokens/CLIENT       a generated token
//	ssh_host_key        the SSH door's own key
//	keys/CLIENT         a generated SSH key
//	approvals/ID.json   a request for approval, and its answer
//	terminals/ID.cast   what a terminal showed
//	attach_key          the key by which runners know this gateway again
//	jobs/SANDBOX.json   the jobs that can outlive this gateway
//	locks/SANDBOX.json  a lock that an operator has set
//	branches/NAME.json  the branches that a sandbox owns
//	checkpoints/NAME/   copies of a sandbox's workspace
//	sessions/NAME.json  a sandbox's shell sessions
//	sandboxes/NAME.json a sandbox that was made on demand or registered
package state

import (
	"errors"
	"fmt"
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
	owner, err := os.OpenFile(filepath.Join(dir, ownerFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	if err := takeOwnership(owner); err != nil {
		_ = owner.Close()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock the state directory %s: %w; set state_dir to a local file system", dir, err)
		}
		at := ""
		if address, err := ReadAddress(dir); err == nil {
			at = " (at " + address.URL + ")"
		}
		return nil, fmt.Errorf("the state directory %s is %w by another sandgate serve%s: "+
			"stop that one, or give this one its own state_dir or SANDGATE_STATE_DIR", dir, ErrInUse, at)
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
	return errors.Join(d.remove(addressFile), d.remove(contactFile), unix.Flock(int(d.owner.Fd()), unix.LOCK_UN), d.owner.Close())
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
