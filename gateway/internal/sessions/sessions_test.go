package sessions

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

func TestASessionIsPrivateLimitedAndExpiresOnlyWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := load(t, openDir(t), clockwork.NewRealClock(), "here")
		open := func(client, name string, want fault.Code) *Session {
			t.Helper()
			s, err := table.Open(client, name, "/w", config.Limits{MaxSessions: 1, SessionIdle: time.Minute})
			if (err == nil) != (want == "") || err != nil && fault.From(err).Code != want {
				t.Fatalf("got %v, want %q", err, want)
			}
			return s
		}
		first := open("a", "s", "")
		set(t, first, wire.ShellState{Dir: "/w/sub"}, wire.Info{})
		open("a", "other", fault.TooMany)
		open("a", "two\nlines", fault.BadInput)
		time.Sleep(time.Hour)
		if open("a", "s", "") != first || open("b", "s", "") == first {
			t.Error("want a session in use kept, for its own client only")
		}
		first.Close()
		first.Close()
		time.Sleep(time.Minute)
		open("a", "s", fault.Conflict)
		if dir := open("a", "s", "").State(wire.Info{}).Dir; dir != "" {
			t.Errorf("a new session starts in %s", dir)
		}
		table.EndAll()
		open("b", "s", fault.Conflict)
	})
}
