package approvals

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// keepFinished is how many used, expired and denied requests can still be listed. The record has them all.
const keepFinished = 200

// A Sandbox is what the store needs of the sandbox that a request comes from.
type Sandbox struct {
	// Label stands for it in metrics.
	Label string
	// Target names its container, host or directory. An approval does not follow the name to another.
	Target   string
	Recorder *events.Recorder
	// HideSecrets masks text as the record does, but cuts nothing.
	HideSecrets func(string) string
}

// Config is what a Store works with.
type Config struct {
	Dir     *state.Dir
	Clock   clockwork.Clock
	Log     *slog.Logger
	Metrics *metrics.Metrics
	// Limits returns the limits in force.
	Limits func() config.Limits
	// Sandbox finds a sandbox by its name.
	Sandbox func(name string) (Sandbox, bool)
	// SyncRecord returns once the record's lines are on the disk.
	SyncRecord func() error
}

// A Store holds the approvals of one gateway. It is safe for concurrent use.
type Store struct {
	config Config
	// stopping is closed by Release.
	stopping chan struct{}
	release  sync.Once

	// turn holds a value while the items are read or changed, which includes writing them to disk. It guards the rest.
	turn    chan struct{}
	items   []*item       // oldest first
	changed chan struct{} // closed and replaced by each change
	timer   clockwork.Timer
	closed  bool
}

// New returns a store that is empty until [Store.Load].
func New(c Config) *Store {
	return &Store{config: c, stopping: make(chan struct{}), turn: make(chan struct{}, 1), changed: make(chan struct{})}
}

// takeTurn first expires what is due, so that nothing depends on the timer being punctual.
func (s *Store) takeTurn() (done func()) {
	s.turn <- struct{}{}
	if !s.closed {
		s.expire()
	}
	return func() {
		s.tidy()
		<-s.turn
	}
}

// Load reads what earlier runs saved, and deletes the approvals of sandboxes that
// are gone. A file that cannot be read is left as it is, and approves nothing.
func (s *Store) Load() {
	defer s.takeTurn()()
	ids, err := s.config.Dir.ApprovalIDs()
	s.warn(err)
	for _, id := range ids {
		it, err := state.LoadApproval[item](s.config.Dir, id)
		if err != nil || it.ID != id || !slices.Contains(States(), it.State) {
			s.config.Log.Warn("ignoring a saved approval", "approval", id, "error", cmp.Or(err, errors.New("its id or its state is damaged")))
		} else if _, found := s.config.Sandbox(it.Sandbox); found {
			s.items = append(s.items, &it)
		} else {
			s.warn(s.config.Dir.RemoveApproval(id))
		}
	}
	slices.SortStableFunc(s.items, func(a, b *item) int { return a.Created.Compare(b.Created) })
}

// List returns every approval, oldest first.
func (s *Store) List() (all []Approval) {
	defer s.takeTurn()()
	for _, it := range s.items {
		all = append(all, it.Approval)
	}
	return all
}

// Get returns the approval with this id.
func (s *Store) Get(id string) (Approval, bool) {
	defer s.takeTurn()()
	if it := s.find(id); it != nil {
		return it.Approval, true
	}
	return Approval{}, false
}

func (s *Store) find(id string) *item {
	if i := slices.IndexFunc(s.items, func(it *item) bool { return it.ID == id }); i >= 0 {
		return s.items[i]
	}
	return nil
}

// Forget deletes the approvals of a sandbox that is being removed.
func (s *Store) Forget(sandbox string) (err error) {
	defer s.takeTurn()()
	s.items = slices.DeleteFunc(s.items, func(it *item) bool {
		if it.Sandbox == sandbox {
			err = errors.Join(err, s.config.Dir.RemoveApproval(it.ID))
		}
		return it.Sandbox == sandbox
	})
	s.wake()
	return err
}

// Release ends the wait of every held call, now and from now on. Their requests stay pending.
func (s *Store) Release() { s.release.Do(func() { close(s.stopping) }) }

// Close is Release, and also stops the store from expiring anything.
func (s *Store) Close() {
	s.Release()
	defer s.takeTurn()()
	s.closed = true
}

func (s *Store) expire() {
	for _, it := range s.items {
		if !it.open() || s.config.Clock.Now().Before(it.Expires) {
			continue
		}
		if it.State == Denied {
			it.Told = true // Nobody came back for the answer.
		} else {
			it.State = Expired
			_ = s.record(it.Sandbox, it.entry(OpExpire)) // It has expired whether or not that can be written.
		}
		s.warn(s.save(it))
		s.wake()
	}
}

// tidy drops the oldest finished items, and sets the timer for the next expiry.
func (s *Store) tidy() {
	var next *item
	var pending, finished int
	for i, it := range slices.Backward(s.items) {
		if it.State == Pending {
			pending++
		}
		if it.open() {
			if next == nil || it.Expires.Before(next.Expires) {
				next = it
			}
		} else if finished++; finished > keepFinished {
			s.warn(s.config.Dir.RemoveApproval(it.ID))
			s.items = slices.Delete(s.items, i, i+1)
		}
	}
	s.config.Metrics.PendingApprovals.Set(float64(pending))
	if s.timer != nil {
		s.timer.Stop()
	}
	if next != nil && !s.closed {
		s.timer = s.config.Clock.AfterFunc(s.config.Clock.Until(next.Expires), func() { s.takeTurn()() })
	}
}

// wake has every held call look at its request again.
func (s *Store) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// record writes and counts one line. The error is one that a caller may read.
func (s *Store) record(sandbox string, e audit.Entry) error {
	from, found := s.config.Sandbox(sandbox)
	if !found {
		return removed(sandbox)
	}
	_, err := from.Recorder.Record(e)
	if err == nil {
		s.config.Metrics.Approvals.WithLabelValues(from.Label, e.Op).Inc()
		s.config.Log.Info("approval", "op", e.Op, "approval", e.Approval, "sandbox", sandbox, "client", e.Client, "rule", e.Rule)
	}
	return err
}

func (s *Store) save(it *item) error { return state.SaveApproval(s.config.Dir, it.ID, it) }

func (s *Store) warn(err error) {
	if err != nil {
		s.config.Log.Warn("cannot keep the saved approvals up to date", "error", err)
	}
}

func removed(sandbox string) error {
	return fault.New(fault.NotFound, "sandbox %s has been removed, and its approvals with it", sandbox)
}

// unsaved is the error for a caller when the state directory cannot be written.
func unsaved(err error) error {
	if onFile, ok := errors.AsType[*fs.PathError](err); ok {
		err = onFile.Err // The gateway's paths are not a caller's to know.
	}
	return fault.New(fault.Internal, "refused, and nothing was done, since the gateway cannot save the approval (%v): the operator should check the state directory", err)
}
