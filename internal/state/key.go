package state

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
)

// A Key is a generated SSH key. Its file is in OpenSSH's format, which carries
// its own version, so ssh -i and ssh-keygen can read it.
type Key struct {
	ssh.Signer
	Path string
}

// HostKey returns the SSH door's key, and makes it on the first call.
func (d *Dir) HostKey() (Key, error) {
	key, err := d.key("ssh_host_key")
	if err != nil {
		return Key{}, fmt.Errorf("the SSH host key: %w", err)
	}
	return key, nil
}

// ClientKey returns client's generated key, and makes it on the first call.
func (d *Dir) ClientKey(client string) (Key, error) {
	if err := checkName("client", client); err != nil {
		return Key{}, err
	}
	key, err := d.key(filepath.Join("keys", client))
	if err != nil {
		return Key{}, fmt.Errorf("the SSH key of client %q: %w", client, err)
	}
	return key, nil
}

// key reads the key in the file name, and generates it if there is none. A damaged
// key is an error: a new one would silently lock out those who trust the old.
func (d *Dir) key(name string) (Key, error) {
	d.generating.Lock()
	defer d.generating.Unlock()
	path := d.Path(name)
	// Lstat, because a dangling link is an unreadable key, not an absent one.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := d.makeKey(name); err != nil {
			return Key{}, err
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Key{}, err
	}
	signer, err := ssh.ParsePrivateKey(data)
	if err != nil {
		return Key{}, fmt.Errorf("%s is damaged (%w): restore it, or delete it and restart sandgate serve for a new key", path, err)
	}
	return Key{Signer: signer, Path: path}, nil
}

func (d *Dir) makeKey(name string) error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "sandgate")
	if err != nil {
		return err
	}
	return d.write(name, pem.EncodeToMemory(block))
}
