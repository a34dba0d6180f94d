// Package sandbox owns the life of one sandbox. A [Sandbox] lasts from when it is
// configured, created or registered until it is removed. A reload only gives it
// a new [Spec], so its lock, jobs, secrets and record need no handing over. A
// later sandbox of the same name is another value, and shares nothing with it.
package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/activity"
	"github.com/sandgate/sandgate/gateway/internal/approvals"
	"github.com/sandgate/sandgate/gateway/internal/branches"
	"github.com/sandgate/sandgate/gateway/internal/clients"
	"github.com/sandgate/sandgate/gateway/internal/events"
	"github.com/sandgate/sandgate/gateway/internal/jobs"
	"github.com/sandgate/sandgate/gateway/internal/lock"
	"github.com/sandgate/sandgate/gateway/internal/memo"
	"github.com/sandgate/sandgate/gateway/internal/metrics"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/recordings"
	"github.com/sandgate/sandgate/gateway/internal/sessions"
	"github.com/sandgate/sandgate/gateway/internal/usercerts"
	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/boot"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

// Each kind of thing that a sandbox does by itself may put this many bytes in the record.
const (
	quotaBurst     = 8 << 20
	quotaPerSecond = 1 << 10
)

// Services are what all the sandboxes of a gateway share.
type Services struct {
	Dir     *state.Dir
	Log     *slog.Logger
	Clock   clockwork.Clock
	Tokens  *clients.Tokens
	Events  *events.Log
	Metrics *metrics.Metrics
	Runners boot.Source
	Starts  *link.StartQueue
	// Approvals holds the calls that a rule in policy.ask stops.
	Approvals *approvals.Store
	// Recordings keeps the output of terminals.
	Recordings *recordings.Store
	// MeasureSoon asks for the workspaces' sizes ahead of time.
	MeasureSoon func()
	// NewGuard returns what judges the requests that a sandbox sends through its tunnel.
	NewGuard func(*Sandbox) egress.Guard
}

// An Origin says where a sandbox came from. One in the configuration has the zero Origin.
type Origin struct {
	// Added is set for one that was created or registered at run time.
	Added bool
	// Sandbox is its file in the state directory, as it was when the gateway first opened it.
	state.Sandbox
}

// A Sandbox is one place where commands run. It is safe for concurrent use. Its
// exported fields never change.
type Sandbox struct {
	Name     string
	Origin   Origin
	Lock     *lock.Lock
	Branches *branches.Table
	Link     *link.Link
	Jobs     jobs.Table
	Sessions *sessions.Table
	Activity activity.Tracker
	// Log and Recorder hide the sandbox's secrets and the gateway's tokens.
	Log      *slog.Logger
	Recorder *events.Recorder

	services *Services
	spec     atomic.Pointer[Spec]
	secrets  secrets
	commands commands
	first    atomic.Pointer[firstCheckpoint]
	strays   strayDiscards
	closed   chan struct{}
	pulls    memo.Value[uint64, []BranchStatus]
	probe    memo.Value[*link.Runner, probe]
	// woken is set from the start of a stopped sandbox until a caller is told of it.
	woken  atomic.Bool
	homeID func() string
	// standby is the runner that a sandbox from a warm pool comes with, until the link takes it.
	standby atomic.Pointer[link.Standby]
	// stores maps a directory of checkpoints to the function that opens it once.
	stores sync.Map
	// users is held with weight 1 by each call, and whole by an idle sandbox that stops.
	users *semaphore.Weighted

	// turn is held while a provisioner starts, stops or removes the sandbox. It guards the next two fields.
	turn    *semaphore.Weighted
	saved   state.Sandbox // what is on disk
	removed bool

	mu       sync.Mutex
	lastUsed time.Time      // guarded by mu
	size     provision.Size // guarded by mu
	measured bool           // guarded by mu; set if no call began or ended since size was asked for
}

// New returns a sandbox that has touched nothing, and so need not be closed. It is of no use until its first [Sandbox.Apply].
func New(services *Services, name string, origin Origin) *Sandbox {
	s := &Sandbox{
		Name: name, Origin: origin, services: services, saved: origin.Sandbox, lastUsed: origin.LastUsed,
		users: semaphore.NewWeighted(math.MaxInt64), turn: semaphore.NewWeighted(1), closed: make(chan struct{}),
	}
	s.Jobs.Clock, s.secrets.fromCallers.Max = services.Clock, maxCallerSecrets
	s.Jobs.Masker, s.Jobs.Save = s.Masker(), s.saveJobs
	masker := s.recordMasker()
	s.Log = masker.Logger(services.Log).With("sandbox", name)
	s.homeID = sync.OnceValue(func() string {
		id, err := services.Dir.HomeID(name)
		if err != nil {
			s.Log.Warn("a fallback HOME will not outlast the gateway", "error", err)
		}
		return id
	})
	s.Recorder = &events.Recorder{
		Log: services.Events, Metrics: services.Metrics, Clock: services.Clock, Burst: quotaBurst, PerSecond: quotaPerSecond, Published: s.Activity.Add,
		Redact: func(e audit.Entry) audit.Entry {
			if e.Sandbox = name; e.Event != audit.Result {
				services.Tokens.Refresh()
			}
			return e.Redacted(masker.Text, s.Spec().SecretEnv...)
		},
	}
	s.Lock = lock.New(lock.Config{Sandbox: name, Dir: services.Dir, Clock: services.Clock, Log: s.Log, Closed: func(e audit.Entry) {
		s.Recorder.Note(e)
		services.Metrics.Locks.WithLabelValues(s.Label(), e.Op).Inc()
	}})
	s.Branches = branches.New(branches.Config{Sandbox: name, Dir: services.Dir, Clock: services.Clock, Log: s.Log})
	s.Sessions = sessions.New(sessions.Config{Sandbox: name, Dir: services.Dir, Clock: services.Clock, Log: s.Log, IsSecret: s.isSecret})
	s.Link = link.New(link.Config{
		Sandbox: name, Runners: services.Runners, Starts: services.Starts, Log: s.Log, Target: s.target,
		Connected: func(info wire.Info) {
			s.learnEnvironment(info)
			s.WarnOfOpenDefaultBranch(info)
		},
		Jobs: s.Jobs.IDs, Sign: services.Dir.SignAttach, JobSecret: func(entry string) { s.LearnSecrets([]string{entry}) },
		Denied: s.recordSpawnDenial, Stray: s.answerStray, Lock: s.Lock.ForRunner,
		Rules:  func() *wire.SpawnCheck { return s.Spec().spawnCheck },
		Tunnel: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.Spec().egress.ServeHTTP(w, r) }),
	})
	return s
}

// Spec returns the settings in force.
func (s *Sandbox) Spec() *Spec { return s.spec.Load() }

// CreatedBy reports whether client created the sandbox from a template, which makes it the owner.
func (s *Sandbox) CreatedBy(client string) bool {
	return s.Origin.Template != "" && s.Origin.Owner == client
}

// Label stands for the sandbox in metrics. Those added at run time come and go without end, so they share labels.
func (s *Sandbox) Label() string {
	switch {
	case s.Origin.Template != "":
		return "template:" + s.Origin.Template
	case s.Origin.Added:
		return "registered:"
	}
	return s.Name
}

// Connect begins to start the runner, unless that cannot work or would wake an idle sandbox.
func (s *Sandbox) Connect() {
	spec := s.Spec()
	asleep := spec.Provisioner != nil && (s.Origin.Stopped || s.services.Clock.Since(s.Origin.LastUsed) >= spec.Template.StopAfter)
	if spec.Unusable == nil && !asleep {
		s.Link.Connect()
	}
}

// target is called before each runner starts, so every call finds its container running.
func (s *Sandbox) target(ctx context.Context) (link.Target, error) {
	spec := s.Spec()
	if spec.Unusable != nil {
		return link.Target{}, spec.Unusable
	}
	standby := s.standby.Swap(nil)
	if spec.Provisioner != nil && standby == nil {
		if err := s.wake(ctx); err != nil {
			return link.Target{}, err
		}
	}
	setup, err := spec.runnerSetup(ctx, s.runnerID(spec))
	setup.UserGit = s.userGit(ctx, spec)
	if setup.OwnHome = spec.Config.Run; setup.OwnHome {
		setup.HomeID = "project" // A saved id would be forgotten by a run in another kind of sandbox.
	} else {
		setup.HomeID = s.homeID()
	}
	if spec.Local != nil {
		setup.Certificates = usercerts.Read(spec.Env, func(path string) bool { return spec.Local.Unconfined || spec.MayRead(path) })
	}
	return link.Target{Backend: spec.backend, RunnerPath: spec.RunnerPath, Setup: setup, Standby: standby}, err
}

// Closed returns a channel that Close closes.
func (s *Sandbox) Closed() <-chan struct{} { return s.closed }

// Close ends the sandbox's commands and its runner. A container goes on running.
func (s *Sandbox) Close() error {
	defer s.Recorder.Flush()
	close(s.closed)
	s.Lock.Close()
	s.Jobs.Close()
	s.Link.Close()
	s.Branches.Close()
	s.Sessions.Close()
	spec := s.Spec()
	err := spec.backend.Close()
	if spec.Provisioner != nil && s.turn.Acquire(context.Background(), 1) == nil {
		defer s.turn.Release(1)
		if !s.removed {
			err = errors.Join(err, s.save(s.saved.Stopped))
		}
		s.removed = true
		err = errors.Join(err, spec.Provisioner.Close())
	}
	return err
}
