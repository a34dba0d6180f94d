package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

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
