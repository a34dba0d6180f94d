package state

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

const signInsFile = "sign-ins.json"

// A SignIn is a browser in which an operator uses the console. It holds only hashes, so it lets nobody in.
type SignIn struct {
	Client string `json:"client"`
	// CookieHash and KeyHash are those of the browser's two secrets.
	CookieHash string `json:"cookie_hash"`
	KeyHash    string `json:"key_hash"`
	// TokenHash is that of the client's token at the time, salted with CookieHash.
	TokenHash string    `json:"token_hash"`
	Expires   time.Time `json:"expires"`
}

type signInsRecord struct {
	Version int      `json:"version"`
	SignIns []SignIn `json:"sign_ins"`
}

// LoadSignIns returns what SaveSignIns last stored, if anything.
func (d *Dir) LoadSignIns() ([]SignIn, error) {
	var r signInsRecord
	if err := readJSON(d.Path(signInsFile), &r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return r.SignIns, nil
}

// SaveSignIns replaces the stored sign-ins. With none it removes the file, which works on a full disk.
func (d *Dir) SaveSignIns(all []SignIn) error {
	if len(all) == 0 {
		return d.remove(signInsFile)
	}
	if err := d.writeJSON(signInsFile, signInsRecord{formatVersion, all}); err != nil {
		return fmt.Errorf("save the console's sign-ins: %w", err)
	}
	return nil
}
