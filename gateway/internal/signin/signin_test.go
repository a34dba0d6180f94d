package signin

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/state"
)

func newStore(t *testing.T, stored string) (*Store, *clockwork.FakeClock) {
	t.Helper()
	dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Close() })
	if err := os.WriteFile(dir.Path("sign-ins.json"), []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	clock := clockwork.NewFakeClock()
	return Open(dir, clock, slog.New(slog.DiscardHandler), func(client, salt string) string { return client + salt }), clock
}

func TestExpiry(t *testing.T) {
	s, clock := newStore(t, `{"version": 1}`)
	early, _ := s.NewLink("ann")
	late, _ := s.NewLink("ann")
	cookie, _, expires := s.Begin("ann")

	clock.Advance(LinkLifetime - time.Second)
	if client, err := s.UseLink(early); client != "ann" {
		t.Errorf("a link in time gave %q, %v", client, err)
	}
	clock.Advance(time.Second)
	if _, err := s.UseLink(late); err == nil {
		t.Error("an expired link worked")
	}
	clock.Advance(clock.Until(expires) - time.Second)
	if _, err := s.Find(cookie); err != nil {
		t.Errorf("the sign-in ended early: %v", err)
	}
	clock.Advance(time.Second)
	if _, err := s.Find(cookie); err == nil {
		t.Error("an expired sign-in worked")
	}
}

func TestDamagedFileStillLetsOperatorsIn(t *testing.T) {
	s, _ := newStore(t, "{")
	cookie, key, _ := s.Begin("ann")
	e, err := Open(s.dir, s.clock, s.log, s.tokenHash).Find(cookie)
	if err != nil || !e.HasKey(key) || e.HasKey("") {
		t.Errorf("after a restart, the sign-in is %+v, %v", e, err)
	}
}
