package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/link"
)

// A revision is what a new roster makes of one sandbox. Until it is enacted,
// nothing depends on it and it holds nothing that needs closing.
type revision struct {
	// old is nil for a sandbox that is new. next is old itself if that keeps its runner.
	old, next *sandbox
	terms     *terms
	// plan is nil but for a sandbox from a template.
	plan *plan
}

// Reload puts what load returns in force as a whole, or returns why not and
// changes nothing. When it returns nil, every runner judges by the new rules.
// It must not overlap Close.
func (g *Gateway) Reload(load func() (*config.Config, error)) error {
	cfg, err := load()
	if err == nil {
		err = g.reload(cfg)
	}
	g.recordReload(err)
	return err
}

func (g *Gateway) reload(cfg *config.Config) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	old := g.roster.Load()
	r, revisions, err := g.newRoster(cfg, old)
	if err != nil {
		return err
	}
	for _, s := range g.all() {
		if !s.origin.added {
			continue
		}
		v, err := g.reviseAdded(r, s)
		if err != nil {
			return fmt.Errorf("sandbox %q, which was added at run time, cannot follow it: %w", s.settings.Name, err)
		}
		revisions = append(revisions, v)
	}
	if revisions, err = g.install(r, revisions); err != nil {
		return err
	}
	var settling sync.WaitGroup
	for _, s := range old.configured {
		if !slices.ContainsFunc(revisions, func(v revision) bool { return v.old == s }) {
			s.log.Info("sandbox removed", "cause", "it has left the configuration")
			s.noteChange("remove", "cause", "it has left the configuration")
			settling.Go(func() { s.warnOfClose(s.close()) })
		}
	}
	for _, v := range revisions {
		settling.Go(v.settle)
	}
	settling.Wait()
	for _, t := range r.Templates {
		if !old.hasTemplate(t) {
			g.tending.Go(func() { g.adopt(r, t) })
		}
	}
	return nil
}

// install puts r in force, unless it has a name that an added sandbox holds. It
// returns the revisions but for those of sandboxes that were removed meanwhile.
func (g *Gateway) install(r *roster, revisions []revision) ([]revision, error) {
	a := &g.added
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, s := range r.named {
		if _, taken := a.owners[key]; taken {
			return nil, nameClash(s.settings.Name, cmp.Or(a.named[key], s).settings.Name)
		}
	}
	revisions = slices.DeleteFunc(revisions, func(v revision) bool {
		return v.next.origin.added && a.named[nameKey(v.next.settings.Name)] != v.old
	})
	for _, v := range revisions {
		v.enact()
		if s := v.next; s.origin.added {
			a.named[nameKey(s.settings.Name)] = s
			if s.made != nil && v.old.made == nil {
				g.tend(s)
			}
		}
	}
	g.admissions.follow(r)
	g.roster.Store(r)
	return revisions, nil
}

// revise keeps the runner of old, which may be nil, if that can serve settings.
func (g *Gateway) revise(r *roster, old *sandbox, settings config.Sandbox, from origin, m *made) (v revision, err error) {
	v = revision{old: old, next: old}
	if old != nil && (old.origin.unusable == nil) == (from.unusable == nil) && old.made == m &&
		reflect.DeepEqual(withoutTerms(old.settings), withoutTerms(settings)) && !slices.ContainsFunc(r.credentials, old.backend.shows) {
		if v.terms, err = old.newTerms(r, settings); err != nil {
			return v, fmt.Errorf("sandbox %q: %w", settings.Name, err)
		}
		now := old.terms.Load()
		if reflect.DeepEqual(v.terms.spawnCheck, now.spawnCheck) {
			v.terms.spawnCheck = now.spawnCheck // The link tells the runner only of another pointer.
		}
		// Commands learn of the tunnel from the environment that their runner began with.
		if reflect.DeepEqual(v.terms.tunnel, now.tunnel) {
			return v, nil
		}
	}
	if v.next, err = g.newSandbox(r, settings, from, m); err != nil {
		return v, err
	}
	v.terms = v.next.terms.Load()
	if old != nil {
		v.next.lock.close()
		v.next.lock, v.next.vacated = old.lock, make(chan struct{})
	}
	return v, nil
}

// reviseAdded fails if r would put out of use a sandbox that works, unless that
// is because its template is gone.
func (g *Gateway) reviseAdded(r *roster, s *sandbox) (v revision, err error) {
	name, saved := s.settings.Name, s.origin.saved
	if saved.Template != "" {
		v, err = g.reviseMade(r, s)
	} else {
		var settings config.Sandbox
		if settings, _, err = r.Register(saved.Settings); err == nil {
			settings.Name = name
			v, err = g.revise(r, s, settings, origin{added: true, saved: saved}, nil)
		}
	}
	if _, gone := r.templateOf(saved); err != nil && (s.origin.unusable != nil || saved.Template != "" && gone != nil) {
		return g.reviseUnusable(r, s, err)
	}
	return v, err
}

func (g *Gateway) reviseMade(r *roster, s *sandbox) (revision, error) {
	name, saved := s.settings.Name, s.origin.saved
	t, err := r.templateOf(saved)
	if err != nil {
		return revision{}, err
	}
	fresh, err := g.newMade(name, t, saved)
	if err != nil {
		return revision{}, err
	}
	m, p := s.made, fresh.plan.Load()
	if m == nil {
		m = fresh
	}
	v, err := g.revise(r, s, p.workspaces.Settings(name), origin{added: true, saved: saved}, m)
	v.plan = p
	return v, err
}

func (g *Gateway) reviseUnusable(r *roster, s *sandbox, cause error) (revision, error) {
	g.log.Warn("sandbox cannot be used, and is kept as it is", "sandbox", s.settings.Name, "error", cause)
	settings, from := unusable(r, s.settings.Name, s.origin.saved, cause)
	return g.revise(r, s, settings, from, s.made)
}

// catchUp publishes a sandbox whose making may have outlasted a reload, and returns it as it then is.
func (g *Gateway) catchUp(s *sandbox) (*sandbox, error) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	r := g.roster.Load()
	if s.terms.Load().from == r {
		g.publish(s)
		return s, nil
	}
	v, err := g.reviseAdded(r, s)
	if err != nil {
		v, err = g.reviseUnusable(r, s, err)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	v.enact()
	v.settle()
	g.publish(v.next)
	return v.next, nil
}

// enact holds the sandbox's next decision to the new terms. It never waits for the sandbox.
func (v revision) enact() {
	s := v.next
	if v.old != nil && v.old.terms.Load().firstLock != config.Locked && v.terms.firstLock == config.Locked {
		s.lock.closeIfUntouched()
	}
	if v.old != nil && v.old != s {
		s.sessions.succeed(&v.old.sessions)
		s.inheritSecrets(v.old)
	}
	s.terms.Store(v.terms)
	if v.plan != nil {
		_ = s.made.plan.Swap(v.plan).workspaces.Close() // It only drops idle connections.
	}
}

// settle brings the runner in line: one that is kept gets the new rules, and any other is replaced.
func (v revision) settle() {
	old, s := v.old, v.next
	switch old {
	case nil:
		s.noteChange("add", "cause", "it is new in the configuration")
		s.connect()
	case s:
		s.jobs.endUnlisted(v.terms.from)
		s.link.Update()
	default:
		s.log.Info("sandbox is opened anew for its changed settings, which ends its commands")
		state, _, _ := old.link.State()
		old.warnOfClose(old.retire())
		close(s.vacated)
		if state != link.Stopped || s.made == nil {
			s.connect()
		}
	}
}

func (s *sandbox) warnOfClose(err error) {
	if err != nil {
		s.log.Warn("cannot clear up after the sandbox's runner", "error", err)
	}
}
