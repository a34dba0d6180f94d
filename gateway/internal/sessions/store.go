package sessions

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/state"
)

const (
	// useSaveInterval is how far a session's last use on disk may fall behind,
	// so that a call which changes nothing rarely has to write.
	useSaveInterval = 10 * time.Minute

	settingsChanged  = "ended when the sandbox's settings changed"
	secretDirectory  = "ended when the gateway restarted, since the path of its directory holds a secret"
	unreadableNotice = "sandgate: the gateway restarted and could not read its saved sessions, so this one starts afresh"
)

// Configure names the container, host or directory that the sandbox is. The first
// call loads the saved sessions, and ends them if they were saved for another target.
func (t *Table) Configure(target string) {
	t.saveTurn <- struct{}{}
	defer func() { <-t.saveTurn }()
	first := t.target == ""
	if t.target = target; !first {
		return
	}
	saved, savedFor, err := t.config.Dir.LoadSessions(t.config.Sandbox)
	if err != nil {
		t.config.Log.Warn("the saved sessions cannot be read, so each starts afresh", "error", err)
	}
	now := t.config.Clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.unreadableAt = now
	}
	for _, record := range saved {
		own := t.sessionsOf(record.Client)
		switch {
		case record.Ended != "":
			own.ended = append(own.ended, endedSession{record.Name, record.Ended})
		case savedFor != target:
			own.ended = append(own.ended, endedSession{record.Name, settingsChanged})
		default:
			own.live[record.Name] = t.restore(record, now)
		}
	}
}

func (t *Table) restore(record state.Session, now time.Time) *Session {
	s := t.newSession(record.Client, record.Name)
	s.record, s.dropped, s.places = record, record.Dropped, runnerPlaces{record.TempDir, record.Tunnel}
	if s.idleSince = record.LastUsed.Add(useSaveInterval); s.idleSince.After(now) {
		s.idleSince = now
	}
	s.state.Dir, s.state.Unset = string(record.Dir), record.Unset
	for _, entry := range record.Set {
		s.state.Set = append(s.state.Set, string(entry))
	}
	return s
}

// toRecord returns what may be stored of a session.
func (t *Table) toRecord(s *Session, next snapshot, now time.Time) state.Session {
	record := state.Session{Client: s.client, Name: s.name, LastUsed: now.UTC()}
	if t.config.IsSecret("PWD", next.state.Dir) {
		record.Ended = secretDirectory
		return record
	}
	record.Dir, record.Unset = []byte(next.state.Dir), next.state.Unset
	record.TempDir, record.Tunnel = next.places.tempDir, next.places.tunnel
	for _, entry := range next.state.Set {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case !t.config.IsSecret(name, value) && !next.places.namesTempFile(value):
			record.Set = append(record.Set, []byte(entry))
		case name != "OLDPWD": // The shell set that one, and nobody will miss it.
			record.Dropped = append(record.Dropped, name)
		}
	}
	return record
}

// Notice returns a line for stderr if a restart lost some of the session, and otherwise nothing.
// It repeats that until a call has saved the session.
func (s *Session) Notice() string {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	switch {
	case s.unreadable:
		return unreadableNotice
	case len(s.dropped) > 0:
		return fmt.Sprintf("sandgate: the gateway restarted, and the session has lost its values of %.1000s: secrets and paths in the temp directory are not stored. Export them again",
			strings.Join(s.dropped, ", "))
	}
	return ""
}

// save returns once every change so far is on disk. Calls that wait together share one write.
func (t *Table) save() error {
	t.saveTurn <- struct{}{}
	defer func() { <-t.saveTurn }()
	records, changed := t.takeChanges()
	if !changed || t.closed { // Once closed, the file may be another sandbox's.
		return nil
	}
	err := t.config.Dir.SaveSessions(t.config.Sandbox, t.target, records)
	if err != nil {
		t.config.Log.Error("cannot save the shell sessions", "error", err)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.changed = true
	}
	return err
}

func (t *Table) takeChanges() (records []state.Session, changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.changed {
		return nil, false
	}
	t.changed = false
	for client, own := range t.byClient {
		for _, e := range own.ended {
			records = append(records, state.Session{Client: client, Name: e.name, Ended: e.how})
		}
		for _, s := range own.live {
			if s.record.Name != "" {
				records = append(records, s.record)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b state.Session) int { return strings.Compare(a.Client, b.Client) })
	return records, true
}

// Close tries once more any save that failed, and stops saving.
func (t *Table) Close() {
	_ = t.save() // It logs a failure.
	t.saveTurn <- struct{}{}
	defer func() { <-t.saveTurn }()
	t.closed = true
}
