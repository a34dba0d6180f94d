// Package signin keeps the browsers in which operators have signed in to the
// console, and the one-time links by which they do so.
package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

const (
	// Lifetime is how long a sign-in lasts, and LinkLifetime how long a link waits to be used.
	Lifetime     = 24 * time.Hour
	LinkLifetime = 5 * time.Minute
	// maxKept bounds the sign-ins, and the links. One more ends the oldest.
	maxKept = 256
)

var (
	errEnded = fault.New(fault.Unauthorized, "you are not signed in")
	errLink  = fault.New(fault.Unauthorized, "this link has been used or has expired: run `sandgate console` for a new one")
)

// A Store holds the sign-ins, which outlast a restart, and the links, which do not.
type Store struct {
	dir   *state.Dir
	clock clockwork.Clock
	log   *slog.Logger
	// tokenHash returns a salted hash of an operator's present token, or "" for any other client.
	tokenHash func(client, salt string) string
	// saving holds a value while the file is being written.
	saving chan struct{}

	mu             sync.Mutex
	signIns, links []*Entry // oldest first
}

// An Entry is a sign-in or a link.
type Entry struct {
	state.SignIn
	// Lasts ends when the entry is dropped.
	Lasts context.Context
	end   context.CancelFunc
}

// HasKey reports whether key is the one that Begin returned.
func (e *Entry) HasKey(key string) bool { return hash(key) == e.KeyHash }

// Open loads the stored sign-ins. If they cannot be read, everyone has to sign in again.
func Open(dir *state.Dir, clock clockwork.Clock, log *slog.Logger, tokenHash func(client, salt string) string) *Store {
	s := &Store{dir: dir, clock: clock, log: log, tokenHash: tokenHash, saving: make(chan struct{}, 1)}
	stored, err := dir.LoadSignIns()
	if err != nil {
		log.Warn("operators must sign in to the console again", "error", err)
	}
	for _, signIn := range stored {
		s.signIns = append(s.signIns, newEntry(signIn))
	}
	return s
}

func newEntry(signIn state.SignIn) *Entry {
	lasts, end := context.WithCancel(context.Background())
	return &Entry{signIn, lasts, end}
}

// Secrets are compared by their hashes, so the time that takes tells nothing about them.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// add puts a new entry in list, and returns the secret that finds it.
func (s *Store) add(list *[]*Entry, client, key string, lifetime time.Duration) (secret string, expires time.Time) {
	secret, expires = rand.Text(), s.clock.Now().Add(lifetime)
	e := newEntry(state.SignIn{Client: client, CookieHash: hash(secret), KeyHash: hash(key), TokenHash: s.tokenHash(client, hash(secret)), Expires: expires})
	s.mu.Lock()
	defer s.mu.Unlock()
	if *list = append(*list, e); len(*list) > maxKept {
		(*list)[0].end()
		*list = slices.Delete(*list, 0, 1)
	}
	return secret, expires
}

// find returns the entry of secret if it still holds, or else nil.
func (s *Store) find(list *[]*Entry, secret string) *Entry {
	want := hash(secret)
	var found *Entry
	s.mu.Lock()
	if i := slices.IndexFunc(*list, func(e *Entry) bool { return e.CookieHash == want }); i >= 0 {
		found = (*list)[i]
	}
	s.mu.Unlock()
	if found == nil || !s.holds(found) {
		return nil
	}
	return found
}

func (s *Store) holds(e *Entry) bool {
	return s.clock.Now().Before(e.Expires) && e.TokenHash != "" && s.tokenHash(e.Client, e.CookieHash) == e.TokenHash
}

// drop ends e, and reports whether it was in list.
func (s *Store) drop(list *[]*Entry, e *Entry) bool {
	defer e.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(*list)
	*list = slices.DeleteFunc(*list, func(other *Entry) bool { return other == e })
	return len(*list) < before
}

func (s *Store) snapshot(list *[]*Entry) []*Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(*list)
}

// NewLink returns a code that UseLink takes once.
func (s *Store) NewLink(client string) (code string, expires time.Time) {
	return s.add(&s.links, client, "", LinkLifetime)
}

// UseLink returns the client that asked for code.
func (s *Store) UseLink(code string) (client string, err error) {
	e := s.find(&s.links, code)
	if e == nil || !s.drop(&s.links, e) {
		return "", errLink
	}
	return e.Client, nil
}

// Begin signs client in. That works with a full disk, so that an operator can still lock.
func (s *Store) Begin(client string) (cookie, key string, expires time.Time) {
	key = rand.Text()
	cookie, expires = s.add(&s.signIns, client, key, Lifetime)
	if err := s.save(); err != nil {
		s.log.Warn("this sign-in to the console will not outlast a restart", "client", client, "error", err)
	}
	return cookie, key, expires
}

// Find returns the sign-in of cookie, unless it has ended.
func (s *Store) Find(cookie string) (*Entry, error) {
	if e := s.find(&s.signIns, cookie); e != nil {
		return e, nil
	}
	return nil, errEnded
}

// End signs one browser out.
func (s *Store) End(e *Entry) error {
	s.drop(&s.signIns, e)
	return s.save()
}

// Prune drops what has expired or no longer goes with an operator's token. Putting that token back revives nothing.
func (s *Store) Prune() {
	dropped := false
	for _, list := range []*[]*Entry{&s.signIns, &s.links} {
		for _, e := range s.snapshot(list) {
			if !s.holds(e) && s.drop(list, e) {
				dropped = true
			}
		}
	}
	if !dropped {
		return
	}
	if err := s.save(); err != nil {
		s.log.Warn("ended sign-ins to the console stay on the disk", "error", err)
	}
}

func (s *Store) save() error {
	s.saving <- struct{}{}
	defer func() { <-s.saving }()
	var all []state.SignIn
	for _, e := range s.snapshot(&s.signIns) {
		if s.holds(e) {
			all = append(all, e.SignIn)
		}
	}
	return s.dir.SaveSignIns(all)
}
