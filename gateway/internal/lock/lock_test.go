package lock

import (
	"errors"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/audit"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

func run(t *testing.T, test func(t *testing.T, open func(unlocked bool, target string) *Lock, closings chan audit.Entry)) {
	synctest.Test(t, func(t *testing.T) {
		dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
		if err != nil {
			t.Fatal(err)
		}
		closings := make(chan audit.Entry, 9)
		test(t, func(unlocked bool, target string) *Lock {
			l := New(Config{"box", dir, clockwork.NewRealClock(), slog.New(slog.DiscardHandler), func(e audit.Entry) { closings <- e }})
			l.Configure(unlocked, target)
			return l
		}, closings)
	})
}

func unlock(l *Lock, span string) error {
	defer l.BeginChange()()
	next, err := Parse(LockChange{State: config.Unlocked, For: span}, "operator", time.Now())
	if err != nil {
		return err
	}
	return l.Set(next)
}

func expect(t *testing.T, l *Lock, want string, errs ...error) {
	t.Helper()
	if got, err := l.State().State, errors.Join(errs...); err != nil || got != want || l.ForRunner().Open != (want == config.Unlocked) {
		t.Fatalf("got %s, %+v, %v, want %s", got, l.ForRunner(), err, want)
	}
}

func TestOnlyTheLatestUnlockRunsOut(t *testing.T) {
	run(t, func(t *testing.T, open func(bool, string) *Lock, closings chan audit.Entry) {
		l := open(false, "here")
		expect(t, l, config.Unlocked, unlock(l, "1m"), unlock(l, "1h"))
		time.Sleep(time.Hour - 1)
		expect(t, l, config.Unlocked)
		time.Sleep(time.Nanosecond)
		expect(t, l, config.Locked)
		if synctest.Wait(); len(closings) != 1 || (<-closings).Op != "expire" {
			t.Error("want one expiry in the record")
		}
	})
}

func TestAnUnlockSurvivesARestartOnlyForItsTarget(t *testing.T) {
	run(t, func(t *testing.T, open func(bool, string) *Lock, _ chan audit.Entry) {
		err := unlock(open(false, "here"), "")
		expect(t, open(false, "here"), config.Unlocked, err)
		expect(t, open(false, "there"), config.Locked)
	})
}

func TestAReloadClosesButNeverOpens(t *testing.T) {
	run(t, func(t *testing.T, open func(bool, string) *Lock, closings chan audit.Entry) {
		l := open(true, "here")
		expect(t, l, config.Unlocked)
		l.Configure(false, "here")
		l.Configure(true, "here")
		if expect(t, l, config.Locked); len(closings) != 1 {
			t.Error("want one closing in the record")
		}
	})
}

func TestAClosedLockHasNoTimerAndTakesNoChange(t *testing.T) {
	run(t, func(t *testing.T, open func(bool, string) *Lock, closings chan audit.Entry) {
		l := open(false, "here")
		expect(t, l, config.Unlocked, unlock(l, "1m"))
		l.Close()
		time.Sleep(time.Hour)
		if err := unlock(l, ""); err == nil || len(closings) != 0 {
			t.Errorf("got %v and %d expiries, want an error and none", err, len(closings))
		}
	})
}
