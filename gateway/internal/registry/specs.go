package registry

import (
	"errors"
	"slices"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/gateway/internal/sandbox"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// newBase returns what the specs under cfg have in common.
func (r *Registry) newBase(cfg *config.Config) sandbox.Spec {
	base := sandbox.Spec{Config: cfg, Credentials: cfg.CredentialFiles()}
	names, _ := r.services.Dir.SandboxNames() // Open reports what cannot be read.
	for _, name := range names {
		if saved, err := r.services.Dir.LoadSandbox(name); err == nil && saved.Template == "" {
			if settings, _, _ := cfg.Register(saved.Settings); settings.IdentityFile() != "" {
				base.Credentials = append(base.Credentials, settings.IdentityFile())
			}
		}
	}
	return base
}

// prepareAdded returns the spec of a sandbox that was created or registered. Its
// settings are checked each time, since the rules for them may have changed.
func (r *Registry) prepareAdded(spec sandbox.Spec, s *sandbox.Sandbox) (_ *sandbox.Spec, err error) {
	if s.Origin.Template == "" {
		var warnings []string
		if spec.Sandbox, warnings, err = spec.Config.Register(s.Origin.Settings); err != nil {
			return nil, err
		}
		for i := 0; i < len(warnings) && s.Spec() == nil; i++ {
			s.Log.Warn(warnings[i])
		}
		spec.Name = s.Name
		return s.Prepare(spec)
	}
	if spec.Template, err = templateOf(spec.Config, s); err != nil {
		return nil, err
	}
	if spec.Provisioner, err = r.newProvisioner(spec.Template); err != nil {
		return nil, err
	}
	if p, ok := spec.Provisioner.(provision.Aliaser); ok && s.Origin.Instance != "" {
		p.SetAlias(s.Instance(), s.Name)
	}
	spec.Sandbox = spec.Provisioner.Settings(s.Instance())
	spec.Name = s.Name
	spec.OwnerEnv = envInForce(spec.Template, s.Origin.Env)
	spec.Env = slices.Concat(spec.OwnerEnv, spec.Env)
	return s.Prepare(spec)
}

// templateOf returns a sandbox's template, with the engine and directory that it was created with.
func templateOf(cfg *config.Config, s *sandbox.Sandbox) (config.Template, error) {
	i := slices.IndexFunc(cfg.Templates, func(t config.Template) bool { return t.Name == s.Origin.Template })
	if i < 0 {
		return config.Template{}, fault.New(fault.Unreachable, "its template, %s, has left the configuration. The workspace is kept until the template is back or the sandbox is removed", s.Origin.Template)
	}
	t := cfg.Templates[i]
	t.Host, t.WorkingDir = s.Origin.Engine, s.Origin.WorkingDir
	t.Kubernetes = inCluster(t.Kubernetes, s.Origin.Cluster)
	return t, nil
}

// locate returns enough of a template to stop and remove a saved sandbox.
func locate(saved state.Sandbox) config.Template {
	return config.Template{Name: saved.Template, Host: saved.Engine, Kubernetes: inCluster(nil, saved.Cluster), StopAfter: maxIdleInterval, RemoveAfter: maxIdleInterval}
}

// prepareUnusable returns the spec of a sandbox that can only be listed, stopped
// and removed, because of cause. Such a sandbox is never removed for being idle.
func (r *Registry) prepareUnusable(spec sandbox.Spec, s *sandbox.Sandbox, cause error) (*sandbox.Spec, error) {
	s.Log.Warn("sandbox cannot be used, and is kept as it is", "error", cause)
	if _, isForClients := errors.AsType[*fault.Error](cause); !isForClients {
		cause = errors.New("its settings cannot be used: the gateway's log says why")
	}
	spec.Unusable, spec.Name, spec.WorkingDir, spec.Lock, spec.Policy = cause, s.Name, s.Origin.WorkingDir, config.Locked, spec.Config.Policy
	if s.Origin.Template != "" {
		spec.Template = locate(s.Origin.Sandbox)
		// Without a provisioner, a removal only forgets the sandbox. Its labels lead back to it later.
		if p, err := r.newProvisioner(spec.Template); err == nil {
			spec.Provisioner = p
		}
	}
	return s.Prepare(spec)
}
