// Package branches keeps which branches on a forge a sandbox owns: those that it
// created through the git gate, and those that an operator handed to it.
package branches

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// maxBranches bounds the file, which each push writes anew.
const maxBranches = 10_000

// A Branch is a branch that a sandbox owns.
type Branch struct {
	// Forge is the forge's URL.
	Forge      string `json:"forge"`
	Repository string `json:"repository"`
	// Name has no refs/heads/.
	Name string `json:"name"`
	// Head is the commit that the sandbox last pushed through the gate and that the forge
	// accepted. It is empty for a branch that was handed over and has not been pushed to since.
	Head     string    `json:"head,omitempty"`
	PushedAt time.Time `json:"pushed_at,omitzero"`
	// GrantedBy is the operator who handed the branch over, if one did.
	GrantedBy string `json:"granted_by,omitempty"`
}

// Config says whose branches they are.
type Config struct {
	Sandbox string
	Dir     *state.Dir
	Clock   clockwork.Clock
	Log     *slog.Logger
}

type key struct{ forge, repository, name string }

// keyOf ignores the letter case of the repository, as forges do.
func keyOf(forgeURL, repository, name string) key {
	return key{strings.TrimSuffix(forgeURL, "/"), strings.ToLower(repository), name}
}

// entries are never changed once a Table has published them.
type entries map[key]state.Branch

func (e entries) sorted() []state.Branch {
	return slices.SortedFunc(maps.Values(e), func(a, b state.Branch) int {
		return cmp.Or(cmp.Compare(a.Forge, b.Forge), cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Name, b.Name))
	})
}

// getOrNew returns the entry for k, or one that is not owned.
func (e entries) getOrNew(k key) state.Branch {
	b := e[k]
	b.Forge, b.Repository, b.Name = k.forge, k.repository, k.name
	return b
}

// isOwned is false for a branch whose creation the forge has not yet accepted.
func isOwned(b state.Branch) bool { return b.Head != "" || b.GrantedHead != "" }

func view(b state.Branch) Branch {
	return Branch{Forge: b.Forge, Repository: b.Repository, Name: b.Name, Head: b.Head, PushedAt: b.PushedAt, GrantedBy: b.GrantedBy}
}

// A Table holds one sandbox's branches. It is safe for concurrent use, and reading it never waits.
type Table struct {
	config  Config
	current atomic.Pointer[entries]

	// turn holds a value during a change. It guards the fields below.
	turn   chan struct{}
	target string
	// sending counts the pushes that are on their way to each branch.
	sending map[key]int
	closed  bool
}

// New returns a table that is empty until the first Configure.
func New(config Config) *Table {
	t := &Table{config: config, turn: make(chan struct{}, 1), sending: map[key]int{}}
	t.current.Store(&entries{})
	return t
}

func (t *Table) takeTurn() (done func()) {
	t.turn <- struct{}{}
	return func() { <-t.turn }
}

// Configure names the container, host or directory that the sandbox is. The first
// call loads the saved branches. Those that were gained by another target are void.
func (t *Table) Configure(target string) {
	defer t.takeTurn()()
	c, previous := t.config, t.target
	t.target = target
	if previous == "" {
		saved, savedFor, err := c.Dir.LoadBranches(c.Sandbox)
		if err != nil {
			c.Log.Warn("the saved branches cannot be read, so the sandbox owns none", "error", err)
		}
		loaded := entries{}
		for _, b := range saved {
			loaded[keyOf(b.Forge, b.Repository, b.Name)] = b
		}
		t.current.Store(&loaded)
		previous = cmp.Or(savedFor, target)
	}
	if previous != target {
		t.current.Store(&entries{})
		if err := c.Dir.RemoveBranches(c.Sandbox); err != nil {
			c.Log.Warn("cannot delete the branches of the sandbox's earlier target", "error", err)
		}
	}
}

// Get returns the branch called name, without refs/heads/, if the sandbox owns it.
func (t *Table) Get(forgeURL, repository, name string) (Branch, bool) {
	b := (*t.current.Load())[keyOf(forgeURL, repository, name)]
	if !isOwned(b) {
		return Branch{}, false
	}
	return view(b), true
}

// List returns the branches that the sandbox owns, by forge, repository and name.
func (t *Table) List() []Branch {
	list := []Branch{}
	for _, b := range t.current.Load().sorted() {
		if isOwned(b) {
			list = append(list, view(b))
		}
	}
	return list
}

// Grant hands the sandbox an existing branch, whose commit is now head.
func (t *Table) Grant(forgeURL, repository, name, head, operator string) (granted Branch, err error) {
	defer t.takeTurn()()
	err = t.change(func(e entries) {
		k := keyOf(forgeURL, repository, name)
		b := e.getOrNew(k)
		if b.Head != head {
			b.Head, b.PushedAt = "", time.Time{}
		}
		b.GrantedBy, b.GrantedHead = operator, head
		e[k], granted = b, view(b)
	})
	return granted, err
}

// Revoke takes a branch from the sandbox. A push that is under way does not bring it back.
func (t *Table) Revoke(forgeURL, repository, name string) error {
	defer t.takeTurn()()
	return t.change(func(e entries) { delete(e, keyOf(forgeURL, repository, name)) })
}

// change edits a copy of the entries, and publishes it once it is saved. The caller has the turn.
func (t *Table) change(edit func(entries)) error {
	c, now := t.config, *t.current.Load()
	next := maps.Clone(now)
	switch edit(next); {
	case maps.Equal(now, next):
		return nil
	case t.closed: // The file may be another sandbox's by now.
		return fault.New(fault.NotFound, "sandbox %s is gone", c.Sandbox)
	case len(next) > max(len(now), maxBranches):
		return fault.New(fault.TooMany, "a sandbox may own at most %d branches: delete some first", maxBranches)
	}
	if err := c.Dir.SaveBranches(c.Sandbox, t.target, next.sorted()); err != nil {
		c.Log.Error("cannot save the sandbox's branches", "error", err)
		return fault.New(fault.Internal, "the gateway cannot save which branches this sandbox owns; its log has the cause")
	}
	t.current.Store(&next)
	return nil
}

// Close refuses any later change.
func (t *Table) Close() {
	defer t.takeTurn()()
	t.closed = true
}
