package state

import (
	"crypto/ed25519"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"
)

// A Job is what a gateway needs to find a background job again. Its output stays in the sandbox.
type Job struct {
	ID     string `json:"id"`
	Client string `json:"client"`
	// Command has its secrets hidden, and may be cut short.
	Command string `json:"command"`
	// Call, Door, Verdict and Rule are from the job's first line in the record.
	Call    string        `json:"call"`
	Door    string        `json:"door"`
	Verdict string        `json:"verdict,omitempty"`
	Rule    string        `json:"rule,omitempty"`
	Started time.Time     `json:"started"`
	Timeout time.Duration `json:"timeout_ns,omitempty"`
	Render  bool          `json:"render,omitempty"`
	// Runner, Socket and PID say which runner has the job, and where that listens in the sandbox.
	Runner string `json:"runner"`
	Socket string `json:"socket"`
	PID    int    `json:"pid"`
	// StdoutRead and StderrRead are the offsets up to which the client has read.
	StdoutRead int64 `json:"stdout_read,omitempty"`
	StderrRead int64 `json:"stderr_read,omitempty"`
	// Ended is set, with the next two, once the record has the job's result.
	Ended    time.Time `json:"ended,omitzero"`
	ExitCode int       `json:"exit_code,omitempty"`
	TimedOut bool      `json:"timed_out,omitempty"`
}

type jobsRecord struct {
	Version int   `json:"version"`
	Jobs    []Job `json:"jobs"`
}

const jobsDir = "jobs"

// JobOwners lists the sandboxes that have saved jobs.
func (d *Dir) JobOwners() ([]string, error) { return d.sandboxFiles(jobsDir) }

// LoadJobs returns the saved jobs of sandbox. A file that cannot be read is an error, and is renamed
// so that no save replaces it.
func (d *Dir) LoadJobs(sandbox string) ([]Job, error) {
	r, err := loadFor[jobsRecord](d, jobsDir, sandbox)
	return r.Jobs, err
}

// SaveJobs replaces the jobs of sandbox atomically, and returns once they are on disk.
func (d *Dir) SaveJobs(sandbox string, jobs []Job) error {
	if len(jobs) == 0 {
		name, err := fileFor(jobsDir, sandbox)
		if err != nil {
			return err
		}
		return d.remove(name) // An unreadable file that was set aside stays.
	}
	return d.saveFor(jobsDir, sandbox, jobsRecord{Version: formatVersion, Jobs: jobs})
}

// RemoveJobs forgets the jobs of sandbox, if any are saved.
func (d *Dir) RemoveJobs(sandbox string) error { return d.removeFor(jobsDir, sandbox) }

// attachKeyFile holds the key by which a runner knows its gateway again.
const attachKeyFile = "attach_key"

// AttachKey returns the public half of the key of [Dir.SignAttach], and makes the key on the first call.
func (d *Dir) AttachKey() (ed25519.PublicKey, error) {
	key, err := d.key(attachKeyFile)
	if err != nil {
		return nil, err
	}
	if key.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return nil, fmt.Errorf("%s is not an Ed25519 key: delete it for a new one", key.Path)
	}
	return key.PublicKey().(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey), nil
}

// SignAttach returns the Ed25519 signature with which the gateway answers a runner's challenge.
func (d *Dir) SignAttach(message []byte) ([]byte, error) {
	key, err := d.key(attachKeyFile)
	if err != nil {
		return nil, err
	}
	signature, err := key.Sign(nil, message) // Ed25519 needs no randomness.
	if err != nil {
		return nil, err
	}
	return signature.Blob, nil
}
