package branches

import (
	"cmp"
	"strings"

	"github.com/sandgate/sandgate/internal/state"
)

// A Snapshot is the entries of one repository, taken before the forge's refs are listed. Through it, that
// list corrects only the entries that no push has touched since. One goroutine uses it at a time.
type Snapshot struct {
	table      *Table
	repository key     // its name is empty
	idle       entries // those that no push was on its way to
}

// Snapshot returns the entries of a repository as they are now.
func (t *Table) Snapshot(forgeURL, repository string) *Snapshot {
	defer t.takeTurn()()
	s := &Snapshot{table: t, repository: keyOf(forgeURL, repository, ""), idle: entries{}}
	for k, b := range *t.current.Load() {
		if k == s.key(k.name) && t.sending[k] == 0 {
			s.idle[k] = b
		}
	}
	return s
}

func (s *Snapshot) key(name string) key {
	return key{s.repository.forge, s.repository.repository, name}
}

// Names lists the branches whose commits [Snapshot.Reconcile] needs.
func (s *Snapshot) Names() (names []string) {
	for k := range s.idle {
		names = append(names, k.name)
	}
	return names
}

// HasPending reports whether the outcome of some push was never learnt, as after a crash.
func (s *Snapshot) HasPending() bool {
	for _, b := range s.idle {
		if b.Pending != "" {
			return true
		}
	}
	return false
}

func (s *Snapshot) isCurrent(e entries, k key) bool {
	b, ok := s.idle[k]
	return ok && e[k] == b && s.table.sending[k] == 0
}

// Reconcile forgets the branches that are gone from the forge, and settles the pushes whose outcome
// was never learnt. headOf returns a branch's commit on the forge, or "" if there is no such branch.
func (s *Snapshot) Reconcile(headOf func(name string) string) error {
	t := s.table
	defer t.takeTurn()()
	return t.change(func(e entries) {
		for k, b := range s.idle {
			switch head := headOf(k.name); {
			case !s.isCurrent(e, k):
			case head == "":
				delete(e, k)
			case b.Pending != "":
				t.settle(e, k, b.Pending, head == b.Pending)
				s.idle[k] = e[k]
			}
		}
	})
}

// LastKnown returns the last commit at which a branch was known to be the sandbox's, or "" if it does not own it.
func (s *Snapshot) LastKnown(name string) string {
	b := (*s.table.current.Load())[s.key(name)]
	return cmp.Or(b.Head, b.GrantedHead)
}

// Disown forgets a branch that someone else has replaced.
func (s *Snapshot) Disown(name string) error {
	defer s.table.takeTurn()()
	return s.table.change(func(e entries) {
		if s.isCurrent(e, s.key(name)) {
			delete(e, s.key(name))
		}
	})
}

// An Update is one part of a push: to a branch that the sandbox owns, or that it creates.
type Update struct {
	Name string
	// Commit is all zeros for a deletion.
	Commit  string
	Creates bool
}

// BeginPush saves that updates are about to be sent, so that a crash loses no branch. Call end once, with whether
// the forge accepted each, by name. One that is left out stays pending until a [Snapshot.Reconcile].
func (t *Table) BeginPush(forgeURL, repository string, updates []Update) (end func(accepted map[string]bool), err error) {
	defer t.takeTurn()()
	keyFor := func(u Update) key { return keyOf(forgeURL, repository, u.Name) }
	err = t.change(func(e entries) {
		for _, u := range updates {
			if b := e.getOrNew(keyFor(u)); u.Creates || isOwned(b) {
				b.Pending = u.Commit
				e[keyFor(u)] = b
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, u := range updates {
		t.sending[keyFor(u)]++
	}
	return func(accepted map[string]bool) {
		defer t.takeTurn()()
		_ = t.change(func(e entries) { // If this fails, the updates stay pending.
			for _, u := range updates {
				k := keyFor(u)
				if t.sending[k]--; t.sending[k] == 0 {
					delete(t.sending, k)
				}
				// After a rejection, the entry must stay for another push that is still on its way.
				if ok, known := accepted[u.Name]; known && e[k] != (state.Branch{}) && (ok || t.sending[k] == 0) {
					t.settle(e, k, u.Commit, ok)
				}
			}
		})
	}, nil
}

// settle applies the outcome of a push of commit to the entry at k.
func (t *Table) settle(e entries, k key, commit string, accepted bool) {
	b := e[k]
	if b.Pending == commit {
		b.Pending = ""
	}
	if accepted {
		b.Head, b.PushedAt = commit, t.config.Clock.Now().UTC()
	}
	e[k] = b
	if deleted := accepted && strings.Trim(commit, "0") == ""; deleted || !isOwned(b) && b.Pending == "" {
		delete(e, k)
	}
}
