package state

import (
	"crypto/rand"
	"strings"
)

const homesDir = "homes"

// HomeID returns the id that tells a sandbox's fallback home from that of an earlier sandbox of the
// same name. It generates one if none can be read, and returns that even if it cannot be saved.
func (d *Dir) HomeID(sandbox string) (string, error) {
	var r idRecord
	file, err := fileFor(homesDir, sandbox)
	if err == nil && readJSON(d.Path(file), &r) == nil && checkName("id", r.ID) == nil {
		return r.ID, nil
	}
	r = idRecord{Version: formatVersion, ID: strings.ToLower(rand.Text()[:10])}
	if err == nil {
		err = d.writeJSON(file, r)
	}
	return r.ID, err
}

// HomeNames lists the sandboxes that have a saved [Dir.HomeID].
func (d *Dir) HomeNames() ([]string, error) { return d.sandboxFiles(homesDir) }

// RemoveHomeID makes the next sandbox of this name start with an empty fallback home.
func (d *Dir) RemoveHomeID(sandbox string) error {
	return d.removeFor(homesDir, sandbox)
}
