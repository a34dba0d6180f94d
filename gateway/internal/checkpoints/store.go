package checkpoints

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/state"
)

// A Store holds the checkpoints of one sandbox. It is safe for concurrent use, and keeps no file open between calls.
type Store struct {
	dir string
	// turn is full while the files in dir are being opened or changed.
	turn chan struct{}
	// catalog is replaced only by the holder of the turn.
	catalog atomic.Pointer[catalog]
}

// Open returns the store in dir, which is made by the first Take.
func Open(dir string) (*Store, error) {
	c, err := loadCatalog(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, turn: make(chan struct{}, 1)}
	s.catalog.Store(c)
	return s, nil
}

// List returns the checkpoints, newest first.
func (s *Store) List() []Checkpoint {
	records := s.catalog.Load().Records
	list := make([]Checkpoint, len(records))
	for i, r := range records {
		list[i] = r.Checkpoint
	}
	return list
}

// Get returns a checkpoint, or a NotFound fault.
func (s *Store) Get(id string) (Checkpoint, error) {
	r, err := s.catalog.Load().find(id)
	return r.Checkpoint, err
}

func (s *Store) awaitTurn(ctx context.Context) (end func(), err error) {
	select {
	case s.turn <- struct{}{}:
		return func() { <-s.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Take stores the workspace as it is now, and drops the checkpoints that must make way. If it fails, the store is as it was.
func (s *Store) Take(ctx context.Context, runner *link.Runner, options Options) (Checkpoint, error) {
	endTurn, err := s.awaitTurn(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	defer endTurn()
	options.Keep, options.MaxSize = cmp.Or(options.Keep, DefaultKeep), cmp.Or(options.MaxSize, DefaultMaxSize)
	taken, err := s.take(ctx, runner, options)
	if err != nil {
		s.catalog.Load().sweep(s.dir)
	}
	return taken, explainFullDisk(err)
}

func (s *Store) take(ctx context.Context, runner *link.Runner, options Options) (Checkpoint, error) {
	old := s.catalog.Load()
	objects, err := s.openForWriting(old)
	if err != nil {
		return Checkpoint{}, err
	}
	defer objects.close()
	var like *snapshot
	if options.Restoring != "" {
		target, err := old.find(options.Restoring)
		if err != nil {
			return Checkpoint{}, err
		}
		like = target.snapshot(objects)
	}
	created := time.Now().UTC()
	c := &capture{runner: runner, objects: objects, maxSize: options.MaxSize}
	now, err := c.run(ctx, old.latest(), like)
	if err != nil {
		return Checkpoint{}, err
	}
	taken := Checkpoint{
		ID: newID(), Created: created, Reason: options.Reason, Client: options.Client, Auto: options.Auto, Kept: options.Kept,
		Follows: options.Follows, Undoes: options.Restoring, Files: c.files, Bytes: c.bytes, LeftOut: c.namedLeftOut(), LeftOutCount: c.omitted,
	}
	next := &catalog{Version: formatVersion, MaxSize: options.MaxSize}
	next.Records = append([]record{{Checkpoint: taken, Tree: now.Tree, Work: now.work.Hash.String(), Git: now.git.Hash.String()}}, old.Records...)
	if next.Records, next.Packs, err = retain(objects, next.Records, options); err != nil {
		return Checkpoint{}, err
	}
	if len(objects.fresh.entries) > 0 {
		if err := objects.fresh.finish(); err != nil {
			return Checkpoint{}, err
		}
		next.Packs = append(next.Packs, objects.fresh.name)
	}
	if err := next.save(s.dir); err != nil {
		return Checkpoint{}, err
	}
	s.catalog.Store(next)
	if err := state.SyncDir(s.dir); err != nil {
		return Checkpoint{}, err
	}
	next.sweep(s.dir)
	return taken, nil
}

func newID() string {
	var id [6]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// openForWriting returns the objects of a catalog, with a new pack to add to. The caller has the turn.
func (s *Store) openForWriting(c *catalog) (*objects, error) {
	if len(c.Records) == 0 {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return nil, err
		}
		if err := state.SyncDir(filepath.Dir(s.dir)); err != nil {
			return nil, err
		}
	}
	c.sweep(s.dir) // What a crash left may be what fills the disk.
	objects, err := openObjects(s.dir, c.Packs)
	if err != nil {
		return nil, err
	}
	if objects.fresh, err = newPackWriter(s.dir); err != nil {
		objects.close()
		return nil, err
	}
	return objects, nil
}

func explainFullDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.New(fault.TooLarge, "the disk that holds the gateway's state directory is full: free some space there. The earlier checkpoints are unharmed")
	}
	return err
}

// snapshot opens a stored checkpoint. It stays readable until it is closed, even if it is pushed out.
func (s *Store) snapshot(ctx context.Context, id string) (*snapshot, error) {
	endTurn, err := s.awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	c := s.catalog.Load()
	r, err := c.find(id)
	if err != nil {
		return nil, err
	}
	objects, err := openObjects(s.dir, c.Packs)
	if err != nil {
		return nil, err
	}
	return r.snapshot(objects), nil
}

// current returns the workspace as it is now, without making a checkpoint. If like is not nil, which may be
// of another store, it holds and leaves out the same directories as that does.
func (s *Store) current(ctx context.Context, runner *link.Runner, like *snapshot) (*snapshot, error) {
	endTurn, err := s.awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	stored := s.catalog.Load()
	objects, err := s.openForWriting(stored)
	if err != nil {
		return nil, explainFullDisk(err)
	}
	_ = os.Remove(objects.fresh.file.Name()) // It lasts for as long as it is open.
	c := &capture{runner: runner, objects: objects, maxSize: cmp.Or(stored.MaxSize, DefaultMaxSize)}
	now, err := c.run(ctx, stored.latest(), like)
	if err != nil {
		objects.close()
	}
	return now, explainFullDisk(err)
}
