package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/wire"
)

// A sandbox is one place where commands run, with its lock and its policies.
type sandbox struct {
	gateway *Gateway
	// settings are as they were at its opening. What a reload changes is read from terms.
	settings config.Sandbox
	terms    atomic.Pointer[terms]
	origin   origin
	// made is nil but for a sandbox from a template.
	made *made
	log  *slog.Logger
	// secrets are those that the sandbox has, so they may be hidden in its output.
	secrets  mask.Set
	backend  backend
	lock     *lock
	link     *link.Link
	jobs     jobs
	sessions sessions
	rations  rations
	// vacated is nil unless the sandbox takes another's place. It is closed when that one's runner is gone.
	vacated chan struct{}
}

// Status describes a sandbox.
type Status struct {
	Name    string `json:"name"`
	Backend string `json:"backend"`
	// WorkingDir is empty for a container that sets its own and has not been reached.
	WorkingDir string    `json:"working_dir"`
	Lock       LockState `json:"lock"`
	// State is ready, connecting, stopped or down. Error says why it is down.
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	// Protections is nil unless the sandbox is ready.
	Protections *Protections `json:"protections,omitempty"`
	// Owner is the client that created or registered the sandbox.
	Owner string `json:"owner,omitempty"`
	// The rest are for a sandbox from a template. Size is nil until it is measured against a limit.
	Template string    `json:"template,omitempty"`
	LastUsed time.Time `json:"last_used,omitzero"`
	Size     *Size     `json:"size,omitempty"`
}

// newSandbox returns a sandbox that is yet to connect.
func (g *Gateway) newSandbox(r *roster, settings config.Sandbox, from origin, m *made) (*sandbox, error) {
	s := &sandbox{gateway: g, settings: settings, origin: from, made: m}
	s.log = s.secrets.Logger(g.log).With("sandbox", settings.Name)
	s.noteSecrets(settings.Env)
	t, err := s.newTerms(r, settings)
	var shell []string
	if err == nil {
		shell, err = settings.ShellArgv()
	}
	if from.unusable != nil {
		s.backend = backend{Backend: noBackend{from.unusable}, kind: "unknown", place: "out of use"}
	} else if err == nil {
		s.backend, err = g.openBackend(settings, slices.Concat(r.Private, r.credentials))
	}
	if err != nil {
		return nil, fmt.Errorf("sandbox %q: %w", settings.Name, err)
	}
	s.terms.Store(t)
	s.lock = loadLock(g.dir, settings, s.log, s.noteLock)
	setup := wire.Setup{
		Sandbox: settings.Name, ID: g.runnerID(settings.Name), Writable: settings.Writable, Shell: shell, Login: s.backend.login,
		Env: settings.Env, PassEnv: settings.PassEnv, SecretEnv: settings.SecretEnv, GitName: settings.Git.Name, GitEmail: settings.Git.Email,
		Tunnel: t.tunnel,
	}
	s.link = link.New(link.Config{
		Sandbox: settings.Name, Backend: s.backend, Runners: g.runners, RunnerPath: settings.RunnerPath, Log: s.log,
		Rules:  func() *wire.SpawnCheck { return s.terms.Load().spawnCheck },
		Lock:   func() wire.Lock { return s.lock.forRunner() }, // A reload may hand s another lock.
		Denied: s.spawnDenied, Connected: s.connected, Tunnel: http.HandlerFunc(s.serveTunnel),
		Setup: func(ctx context.Context) (wire.Setup, error) {
			setup := setup
			if from.unusable != nil {
				return setup, from.unusable
			}
			if s.vacated != nil {
				<-s.vacated // Two runners of one name would clear up after each other.
			}
			setup.SpawnCheck = s.terms.Load().spawnCheck
			if m != nil {
				if err := m.wake(ctx); err != nil {
					return setup, err
				}
			}
			dir, err := s.backend.workingDir(ctx)
			setup.WorkingDir = cmp.Or(settings.WorkingDir, dir)
			return setup, err
		},
	})
	return s, nil
}

func (s *sandbox) connect() {
	if s.origin.unusable == nil {
		s.link.Connect()
	}
}

// runnerID differs between gateways that share a host, so that neither clears
// up after the other.
func (g *Gateway) runnerID(sandbox string) string {
	host, _ := os.Hostname()
	sum := sha256.Sum256([]byte(host + "\x00" + g.dir.Path("") + "\x00" + sandbox))
	return hex.EncodeToString(sum[:6])
}

func (s *sandbox) status() Status {
	state, runner, err := s.link.State()
	status := Status{Name: s.settings.Name, Backend: s.backend.kind, WorkingDir: s.settings.WorkingDir, Lock: s.lock.current(), State: string(state)}
	if runner != nil {
		status.WorkingDir = runner.Info.WorkingDir
		status.Protections = s.protections(runner.Info)
	}
	status.Owner, status.Template = s.origin.saved.Owner, s.origin.saved.Template
	if s.made != nil {
		s.made.describe(&status)
	}
	if s.origin.unusable != nil {
		status.State, err = string(link.Down), s.origin.unusable
	}
	if err != nil {
		status.Error = err.Error()
	}
	return status
}

func (s *sandbox) close() error {
	s.lock.close()
	return s.retire()
}

// retire closes all but the lock, which the sandbox that takes its place may have.
func (s *sandbox) retire() error {
	defer s.reportSkipped()
	s.jobs.close()
	if s.made != nil {
		defer func() { _ = s.made.plan.Load().workspaces.Close() }() // It only drops idle connections.
	}
	return s.link.Close()
}
