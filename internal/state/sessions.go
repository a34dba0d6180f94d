package state

import "time"

// A Session is what is kept of one client's shell session.
type Session struct {
	Client string `json:"client"`
	Name   string `json:"name"`
	// Ended, if it is set, says how the session ended, which its client has yet to be told.
	Ended    string    `json:"ended,omitempty"`
	LastUsed time.Time `json:"last_used,omitzero"`
	// Dir, and Set as NAME=VALUE, are bytes since they need not be UTF-8.
	Dir   []byte   `json:"dir,omitempty"`
	Set   [][]byte `json:"set,omitempty"`
	Unset []string `json:"unset,omitempty"`
	// Dropped names the variables that were left out of Set.
	Dropped []string `json:"dropped,omitempty"`
	// TempDir and Tunnel are those of the runner under which the variables were set.
	TempDir string `json:"temp_dir,omitempty"`
	Tunnel  string `json:"tunnel,omitempty"`
}

type sessionsRecord struct {
	Version  int       `json:"version"`
	Target   string    `json:"target"`
	Sessions []Session `json:"sessions"`
}

const sessionsDir = "sessions"

// SessionOwners lists the sandboxes that have saved sessions.
func (d *Dir) SessionOwners() ([]string, error) { return d.sandboxFiles(sessionsDir) }

// LoadSessions returns the saved sessions of sandbox, and the container, host or directory that they
// were saved for. A file that cannot be read is an error, and is renamed so that no save replaces it.
func (d *Dir) LoadSessions(sandbox string) (sessions []Session, target string, err error) {
	r, err := loadFor[sessionsRecord](d, sessionsDir, sandbox)
	return r.Sessions, r.Target, err
}

// SaveSessions replaces the sessions of sandbox atomically, and returns once they are on disk.
func (d *Dir) SaveSessions(sandbox, target string, sessions []Session) error {
	return d.saveFor(sessionsDir, sandbox, sessionsRecord{Version: formatVersion, Target: target, Sessions: sessions})
}

// RemoveSessions forgets the sessions of sandbox, if any are saved.
func (d *Dir) RemoveSessions(sandbox string) error {
	return d.removeFor(sessionsDir, sandbox)
}
