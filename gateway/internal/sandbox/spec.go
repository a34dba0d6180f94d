package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/sandgate/sandgate/gateway/egress"
	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/wire"
)

// A Spec is everything about a sandbox that a reload can change. Once it is in
// force it never changes itself, so it is read without a lock.
type Spec struct {
	config.Sandbox
	// Config is the configuration that the spec comes from.
	Config *config.Config
	// Credentials are the files on the gateway's machine that no local sandbox may read.
	Credentials []string
	// Template and Provisioner are set for a sandbox that was created from a template.
	Template    config.Template
	Provisioner provision.Provisioner
	// OwnerEnv are the entries of Env that a client chose when it created the sandbox.
	OwnerEnv []string
	// Unusable, if it is not nil, is why no call can be served, such as a template that is gone.
	Unusable error

	// Prepare fills in the rest. Forges and APIs are the forges and credentials that the sandbox may use.
	Forges   []config.Forge
	APIs     []config.Credential
	policies policies
	// spawnCheck is the runner's copy of the policies, or nil if the check is off.
	spawnCheck *wire.SpawnCheck
	// tunnel is what the runner is told of the egress, or nil if there is nothing to reach.
	tunnel *wire.Tunnel
	egress http.Handler
	// backend is shared with the previous spec if the runner can be kept.
	backend *backend
}

// Prepare checks and completes a spec. It changes nothing and connects to
// nothing, so a spec that is never applied can just be dropped.
func (s *Sandbox) Prepare(spec Spec) (_ *Spec, err error) {
	if err = s.prepare(&spec); err != nil {
		return nil, fmt.Errorf("sandbox %q: %w", s.Name, err)
	}
	return &spec, nil
}

func (s *Sandbox) prepare(spec *Spec) (err error) {
	// A run has the proxy even if no host is allowed, so that it can name the hosts that were wanted.
	// A container or host from a configuration file keeps its own network, as does a local sandbox that has one.
	forRun := spec.Config.Run
	if l := spec.Local; l != nil {
		forRun = spec.Config.Program != "" && !l.Unconfined && l.Network != config.HostNetwork
	}
	tunnel := &wire.Tunnel{Proxy: len(spec.AllowHosts) > 0 || forRun}
	for _, f := range spec.Config.Forges {
		// A client picked the name of a sandbox from a template, so that name gives no rights.
		if template := s.Origin.Template; template != "" && f.ServesTemplate(template) || template == "" && f.Serves(s.Name) {
			spec.Forges = append(spec.Forges, f)
			if !slices.Contains(tunnel.Forges, f.URL) {
				tunnel.Forges = append(tunnel.Forges, f.URL)
			}
		}
	}
	for _, c := range spec.Config.Credentials {
		if template := s.Origin.Template; template != "" && c.ServesTemplate(template) || template == "" && c.Serves(s.Name) {
			spec.APIs, tunnel.Credentials = append(spec.APIs, c), append(tunnel.Credentials, c.ForSandbox())
		}
	}
	if len(spec.Forges)+len(spec.APIs) > 0 || tunnel.Proxy {
		spec.tunnel = tunnel
	}
	if spec.egress, err = egress.New(spec.Forges, spec.AllowHosts, s.services.NewGuard(s)); err != nil {
		return err
	}
	if spec.egress, err = egress.WithCredentials(spec.egress, spec.APIs, s.services.NewGuard(s)); err != nil {
		return err
	}
	if spec.policies, err = compile(spec.Policy); err != nil {
		return err
	}
	if spec.spawnCheck = spec.policies.forRunner(spec.SpawnCheck); spec.spawnCheck != nil {
		spec.spawnCheck.Checkpoints = spec.AutoCheckpoints()
	}
	if old := s.Spec(); old != nil && old.sameRunner(spec) {
		spec.backend = old.backend
		if reflect.DeepEqual(spec.spawnCheck, old.spawnCheck) {
			spec.spawnCheck = old.spawnCheck // The link sends the rules again only if the pointer differs.
		}
		return nil
	}
	spec.backend, err = openBackend(spec, s.runnerID(spec))
	return err
}

// sameRunner reports whether a runner that was started under spec can go on under next.
func (spec *Spec) sameRunner(next *Spec) bool {
	fixedAtStart := func(s config.Sandbox) config.Sandbox {
		s.Policy, s.MaxTimeout, s.Lock, s.AllowHosts = config.Policy{}, 0, "", nil
		s.Checkpoints = config.Checkpoints{}
		return s
	}
	return (spec.Unusable == nil) == (next.Unusable == nil) &&
		reflect.DeepEqual(fixedAtStart(spec.Sandbox), fixedAtStart(next.Sandbox)) &&
		reflect.DeepEqual(spec.tunnel, next.tunnel) && // Commands find the tunnel in their environment.
		!slices.ContainsFunc(next.Credentials, spec.MayRead)
}

// SharesRunner reports whether a reload from old to spec kept the sandbox's runner.
func (spec *Spec) SharesRunner(old *Spec) bool { return spec.backend == old.backend }

// Apply holds the sandbox's next decision to a prepared spec, without waiting for
// the runner. The function that it returns waits until the runner has the new
// rules or, if it cannot be kept, is gone.
func (s *Sandbox) Apply(next *Spec) (wait func()) {
	old := s.spec.Swap(next)
	s.secrets.configured.Add(next.operatorSecrets(next.Env)...)
	s.LearnSecrets(next.OwnerEnv)
	s.Lock.Configure(next.Lock == config.Unlocked, next.lockTarget())
	s.Branches.Configure(next.lockTarget())
	s.Sessions.Configure(next.lockTarget())
	if old == nil {
		return func() {}
	}
	if old.Provisioner != nil {
		_ = old.Provisioner.Close() // It only drops idle connections.
	}
	if next.backend == old.backend {
		s.endJobsOfRemovedClients(next.Config)
		return s.Link.Update
	}
	s.Log.Info("sandbox is opened anew for its changed settings, which ends its commands")
	s.Sessions.EndAll()
	s.Jobs.Cancel(func(string) error { return fault.New(fault.Unreachable, "a reload changed the sandbox's settings") })
	was, _, _ := s.Link.State()
	stopped := s.Link.Stop(func() {
		_ = old.backend.Close()
		s.secrets.forget(old, next)
	})
	return func() {
		if <-stopped; next.Unusable == nil && (was != link.Stopped || next.Provisioner == nil) {
			s.Link.Connect()
		}
	}
}

// lockTarget names the container, host or directory that an unlock is given for.
func (spec *Spec) lockTarget() string {
	switch {
	case spec.Template.Name != "" || spec.Unusable != nil:
		return "added" // Such a sandbox is known by its file in the state directory.
	case spec.Docker != nil:
		return fmt.Sprint("docker ", spec.Docker.Host, " ", spec.Docker.Container, " ", spec.WorkingDir)
	case spec.Kubernetes != nil: // The backend knows the cluster, which kubectl's current context may have chosen.
		return fmt.Sprint(spec.backend.Backend, " ", spec.Kubernetes.Container, " ", spec.WorkingDir)
	case spec.SSH != nil:
		return fmt.Sprint("ssh ", spec.SSH.Host, " ", spec.SSH.Port, " ", spec.WorkingDir)
	}
	return "local " + spec.WorkingDir
}

func (spec *Spec) runnerSetup(ctx context.Context, id string) (wire.Setup, error) {
	shell, err := spec.ShellArgv()
	if err != nil {
		return wire.Setup{}, err
	}
	dir, err := spec.backend.workingDir(ctx, spec.WorkingDir)
	return wire.Setup{
		Sandbox: spec.Name, ID: id, WorkingDir: dir, Writable: spec.Writable, EditorWritable: spec.EditorWritable,
		Shell: shell, Login: spec.Local == nil, Path: spec.Path, Env: spec.Env, PassEnv: spec.PassEnv, SecretEnv: spec.SecretEnv,
		GitName: spec.Git.Name, GitEmail: spec.Git.Email, Tunnel: spec.tunnel, SpawnCheck: spec.spawnCheck,
	}, err
}
