package checkpoints

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// formatVersion covers the catalog and the blobs of directories.
	formatVersion = 1
	catalogName   = "checkpoints.json"
)

// A catalog says what a store holds. To replace its file is the one step that
// adds and drops checkpoints, so a crash leaves at worst some packs that it does not name.
type catalog struct {
	Version int `json:"version"`
	// Records has the newest first.
	Records []record `json:"checkpoints"`
	Packs   []string `json:"packs"`
	// MaxSize is that of the last Take.
	MaxSize int64 `json:"max_size"`
}

// A record is a stored checkpoint. Work and Git are the hashes of its roots.
type record struct {
	Checkpoint
	wire.Tree
	Work string `json:"work"`
	Git  string `json:"git"`
}

func (r record) snapshot(o *objects) *snapshot {
	return &snapshot{Tree: r.Tree, work: rootEntry(plumbing.NewHash(r.Work)), git: rootEntry(plumbing.NewHash(r.Git)), objects: o}
}

func (c *catalog) find(id string) (record, error) {
	if i := slices.IndexFunc(c.Records, func(r record) bool { return r.ID == id }); i >= 0 {
		return c.Records[i], nil
	}
	return record{}, fault.New(fault.NotFound, "there is no checkpoint %.64q: it may have made way for newer ones", id)
}

// latest returns the newest record, or an empty one.
func (c *catalog) latest() record {
	if len(c.Records) == 0 {
		return record{}
	}
	return c.Records[0]
}

func loadCatalog(dir string) (*catalog, error) {
	path := filepath.Join(dir, catalogName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &catalog{Version: formatVersion}, nil
	} else if err != nil {
		return nil, err
	}
	var c catalog
	err = json.Unmarshal(data, &c)
	if c.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this sandgate reads up to %d: upgrade sandgate", path, c.Version, formatVersion)
	}
	if err != nil || c.Version < 1 {
		return nil, fmt.Errorf("%s is damaged: remove its directory to start again with no checkpoints", path)
	}
	return &c, nil
}

// save replaces the stored catalog. The caller then flushes dir, to make that last.
func (c *catalog) save(dir string) error {
	path := filepath.Join(dir, catalogName)
	if err := writeSynced(path+".new", func(out io.Writer) error { return json.NewEncoder(out).Encode(c) }); err != nil {
		return err
	}
	if err := state.SyncDir(dir); err != nil { // The names of new packs must reach the disk first.
		return err
	}
	return os.Rename(path+".new", path)
}

// sweep removes the packs that the catalog does not name. What it cannot remove waits for the next time.
func (c *catalog) sweep(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if name, _, _ := strings.Cut(file.Name(), "."); strings.HasPrefix(name, packPrefix) && !slices.Contains(c.Packs, name) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
