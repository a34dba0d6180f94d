package sessions

import (
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

var limits = config.Limits{MaxSessions: 4, SessionIdle: time.Hour}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDir(t *testing.T) *state.Dir {
	dir, err := state.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return dir
}

// load starts a table as a gateway does. No test closes the one before, so each restart is a crash.
func load(t *testing.T, dir *state.Dir, clock clockwork.Clock, target string) *Table {
	t.Helper()
	table := New(Config{Sandbox: "box", Dir: dir, Clock: clock, Log: slog.New(slog.DiscardHandler), IsSecret: func(_, value string) bool {
		return strings.Contains(value, "hush")
	}})
	table.Configure(target)
	return table
}

func session(t *testing.T, table *Table) *Session {
	t.Helper()
	s, err := table.Open("a", "s", "/w", limits)
	must(t, err)
	s.Close()
	return s
}

func set(t *testing.T, s *Session, shell wire.ShellState, runner wire.Info) {
	t.Helper()
	must(t, s.SetState(shell, runner))
}

func TestARestoredSessionFollowsTheNewRunner(t *testing.T) {
	dir, clock := openDir(t), clockwork.NewFakeClock()
	old := wire.Info{TempDir: "/tmp/sandgate-1/tmp", TunnelAddress: "127.0.0.1:4000"}
	set(t, session(t, load(t, dir, clock, "here")), wire.ShellState{Dir: "/w/\xff", Unset: []string{"U"}, Set: []string{
		"J=-Dhttp.proxyPort=4000 127.0.0.1:4000 127.0.0.1:40001 4000 \xfe", "K=hush", "PATH=/v:/tmp/sandgate-1/bin:/tmp/sandgate-12", "T=/tmp/sandgate-1/tmp/x",
	}}, old)
	s := session(t, load(t, dir, clock, "here"))
	want := wire.ShellState{Dir: "/w/\xff", Unset: []string{"U"}, Set: []string{
		"J=-Dhttp.proxyPort=5000 127.0.0.1:5000 127.0.0.1:40001 4000 \xfe", "PATH=/v:/tmp/sandgate-2/bin:/tmp/sandgate-12",
	}}
	if got := s.State(wire.Info{TempDir: "/tmp/sandgate-2/tmp", TunnelAddress: "127.0.0.1:5000"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(s.Notice(), "K, T:") {
		t.Errorf("the notice is %q", s.Notice())
	}
	set(t, s, s.State(old), old)
	if notice := session(t, load(t, dir, clock, "here")).Notice(); notice != "" {
		t.Errorf("told again: %q", notice)
	}
}

func TestAnUnchangedSessionIsWrittenOnlyToKeepItFromExpiring(t *testing.T) {
	dir, clock := openDir(t), clockwork.NewFakeClock()
	s := session(t, load(t, dir, clock, "here"))
	set(t, s, wire.ShellState{Dir: "/w/sub", Unset: []string{"A", "B"}}, wire.Info{})
	must(t, dir.RemoveSessions("box"))
	same := wire.ShellState{Dir: "/w/sub", Unset: []string{"B", "A"}}
	set(t, s, same, wire.Info{})
	if names, _ := dir.SessionOwners(); len(names) > 0 {
		t.Error("an unchanged session was written")
	}
	clock.Advance(2 * limits.SessionIdle)
	set(t, s, same, wire.Info{})
	if got := session(t, load(t, dir, clock, "here")).State(wire.Info{}).Dir; got != "/w/sub" {
		t.Errorf("the session is in %q", got)
	}
}

func TestASessionThatEndsAcrossARestartSaysSoOnce(t *testing.T) {
	for _, c := range []struct {
		dir, target string
		idle        time.Duration
		want        string
	}{
		{"/w", "here", 2 * time.Hour, "expired"},
		{"/w", "elsewhere", 0, "settings changed"},
		{"/w/hush", "here", 0, "holds a secret"},
	} {
		dir, clock := openDir(t), clockwork.NewFakeClock()
		set(t, session(t, load(t, dir, clock, "here")), wire.ShellState{Dir: c.dir}, wire.Info{})
		clock.Advance(c.idle)
		if _, err := load(t, dir, clock, c.target).Open("a", "s", "/w", limits); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if got := session(t, load(t, dir, clock, c.target)).State(wire.Info{}).Dir; got != "" {
			t.Errorf("after %q, the session is in %s", c.want, got)
		}
	}
}

func TestAFileThatCannotBeReadOrWrittenIsReported(t *testing.T) {
	dir, clock := openDir(t), clockwork.NewFakeClock()
	path := dir.Path("sessions/box.json")
	must(t, os.Mkdir(dir.Path("sessions"), 0o700))
	must(t, os.WriteFile(path, []byte(`{"version":99}`), 0o600))
	s := session(t, load(t, dir, clock, "here"))
	if s.Notice() != unreadableNotice {
		t.Errorf("the notice is %q", s.Notice())
	}
	must(t, os.Mkdir(path, 0o700))
	if err := s.SetState(wire.ShellState{Dir: "/w/sub"}, wire.Info{}); err == nil || s.State(wire.Info{}).Dir != "/w/sub" {
		t.Errorf("got %v, want an error, and the state kept in memory", err)
	}
}
