package state

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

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
