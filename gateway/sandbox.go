package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/mask"
	"github.com/sandgate/sandgate/internal/wire"
)

// A sandbox is one place where commands run, with its lock and its policies.
type sandbox struct {
	settings config.Sandbox
	log      *slog.Logger
	// secrets are those that the sandbox has, so they may be hidden in its output.
	secrets  mask.Set
	backend  backend
	rules    rules
	lock     *lock
	link     *link.Link
	jobs     jobs
	sessions sessions
	// forges are those that the sandbox may use.
	forges []config.Forge
}

// Status describes a sandbox.
type Status struct {
	Name    string `json:"name"`
	Backend string `json:"backend"`
	// WorkingDir is empty for a container that sets its own and has not been reached.
	WorkingDir string    `json:"working_dir"`
	Lock       LockState `json:"lock"`
	// State is ready, connecting or down. Error says why it is down.
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	// Protections is nil unless the sandbox is ready.
	Protections *Protections `json:"protections,omitempty"`
}

func (g *Gateway) newSandbox(r *roster, settings config.Sandbox) (*sandbox, error) {
	s := &sandbox{settings: settings}
	s.log = s.secrets.Logger(g.log).With("sandbox", settings.Name)
	s.noteSecrets(settings.Env)
	tunnel, egress, err := s.openEgress(r.Forges)
	var shell []string
	if err == nil {
		shell, err = settings.ShellArgv()
	}
	if err == nil {
		s.rules, err = compileRules(settings.Policy)
	}
	if err == nil {
		s.backend, err = g.openBackend(settings, r.Private)
	}
	if err != nil {
		return nil, fmt.Errorf("sandbox %q: %w", settings.Name, err)
	}
	s.lock = loadLock(g.dir, settings, s.log)
	setup := wire.Setup{
		Sandbox: settings.Name, ID: g.runnerID(settings.Name), Writable: settings.Writable, Shell: shell, Login: s.backend.login,
		Env: settings.Env, PassEnv: settings.PassEnv, SecretEnv: settings.SecretEnv, GitName: settings.Git.Name, GitEmail: settings.Git.Email, SpawnCheck: s.spawnCheck(),
		Tunnel: tunnel,
	}
	s.link = link.New(link.Config{
		Sandbox: settings.Name, Backend: s.backend, Runners: g.runners, RunnerPath: settings.RunnerPath, Log: s.log,
		Lock: s.lock.forRunner, Denied: s.spawnDenied, Connected: s.connected, Tunnel: egress,
		Setup: func(ctx context.Context) (wire.Setup, error) {
			setup := setup
			dir, err := s.backend.workingDir(ctx)
			setup.WorkingDir = cmp.Or(settings.WorkingDir, dir)
			return setup, err
		},
	})
	return s, nil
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
	if err != nil {
		status.Error = err.Error()
	}
	return status
}

func (s *sandbox) close() error {
	s.jobs.close()
	s.lock.close()
	return s.link.Close()
}
