// Package audit keeps the record: JSON Lines in which each line holds the hash
// of the one before, across rotations and restarts.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// version is that of the format. New fields and events do not raise it.
const version = 1

// The events. A Result follows the allowed Call, Push, LFS, API or Credential that has its ID.
const (
	Call    = "call"
	Result  = "result"
	Spawn   = "spawn"
	Push    = "push"
	Fetch   = "fetch"
	LFS     = "lfs"
	API     = "api"
	Merge   = "merge"
	Host    = "host"
	Lock    = "lock"
	Sandbox = "sandbox"
	Gateway = "gateway"
	// Credential is a request to an API for which the gateway holds a token.
	Credential = "credential"
	// Approval is a step in the life of a request for an operator's approval.
	Approval = "approval"
	// Branch is an operator handing a branch to a sandbox, or taking it back.
	Branch = "branch"
	// Checkpoint is a copy of a workspace being taken. To restore one is a Call.
	Checkpoint = "checkpoint"
	// Job is an operator stopping a client's job.
	Job = "job"
	// Check is an operator asking what the policy says of a command, which does not run.
	Check = "check"
	// Refused is a request that was turned away before it named an operation.
	Refused = "refused"
	// Skipped counts the events that came too fast to be given a line each.
	Skipped = "skipped"
	// Record is about the record itself.
	Record = "record"
)

// PushRejected is the Op of a push's Result if the forge turned down the Refs of that line.
const PushRejected = "rejected"

// The verdicts. LogOnly is a denial that was not enforced.
const (
	Allow   = "allow"
	Deny    = "deny"
	LogOnly = "log_only"
)

// An Entry is one line. The Writer sets Version, Seq, Time, Prev and Hash.
// docs/record.md says what each field means.
type Entry struct {
	Version int       `json:"v"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Event   string    `json:"event"`
	ID      string    `json:"id,omitempty"`

	Client  string `json:"client,omitempty"`
	Door    string `json:"door,omitempty"`
	Sandbox string `json:"sandbox,omitempty"`
	Tool    string `json:"tool,omitempty"`

	Op         string    `json:"op,omitempty"`
	Command    string    `json:"command,omitempty"`
	Code       string    `json:"code,omitempty"`
	Cut        *Cut      `json:"cut,omitempty"`
	Cwd        string    `json:"cwd,omitempty"`
	Env        []string  `json:"env,omitempty"`
	StdinBytes int       `json:"stdin_bytes,omitempty"`
	Path       string    `json:"path,omitempty"`
	From       string    `json:"from,omitempty"`
	Mode       string    `json:"mode,omitempty"`
	Resolved   string    `json:"resolved,omitempty"`
	Job        string    `json:"job,omitempty"`
	Parents    []string  `json:"parents,omitempty"`
	Target     string    `json:"target,omitempty"`
	Refs       []Ref     `json:"refs,omitempty"`
	Template   string    `json:"template,omitempty"`
	Until      time.Time `json:"until,omitzero"`
	Count      int       `json:"count,omitempty"`
	// Through is the last line of the files that rotation deleted.
	Through uint64 `json:"through,omitempty"`
	// Recording is the file of a terminal's output, relative to the state directory.
	Recording string `json:"recording,omitempty"`
	// Evidence is set on a Merge line.
	Evidence *Evidence `json:"evidence,omitempty"`

	Verdict string `json:"verdict,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Approval is the id of the request for approval that the line belongs to.
	Approval string `json:"approval,omitempty"`

	ExitCode   *int    `json:"exit_code,omitempty"`
	TimedOut   bool    `json:"timed_out,omitempty"`
	Status     int     `json:"status,omitempty"`
	DurationMS float64 `json:"duration_ms,omitempty"`
	Error      string  `json:"error,omitempty"`

	Prev string `json:"prev"`
	// Hash must stay the last field.
	Hash string `json:"hash,omitempty"`
}

// A Cut describes the whole of a command or of code that was too long to keep.
type Cut struct {
	Bytes  int    `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// A Ref is one update of a push.
type Ref struct {
	Ref string `json:"ref"`
	Old string `json:"old"`
	New string `json:"new"`
}

// A link is a place in the chain. The zero link comes before the first line.
type link struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

const hashKey = `,"hash":"`

func sum(data []byte) string {
	digest := sha256.Sum256(data)
	return hex.EncodeToString(digest[:])
}

// encode returns the line that follows after, with its newline.
func (e *Entry) encode(after link, now time.Time) ([]byte, link, error) {
	e.Version, e.Seq, e.Time, e.Prev, e.Hash = version, after.Seq+1, now.UTC(), after.Hash, ""
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false) // So that grep finds && and >.
	if err := encoder.Encode(e); err != nil {
		return nil, after, err
	}
	body := bytes.TrimSuffix(b.Bytes(), []byte("}\n"))
	hash := sum(body)
	return append(body, hashKey+hash+"\"}\n"...), link{e.Seq, hash}, nil
}

var errNewer = errors.New("it was written by a newer sandgate")

// decode reads a line that has no newline.
func decode(line []byte) (e Entry, err error) {
	err = json.Unmarshal(line, &e)
	switch {
	case e.Version > version:
		return Entry{}, fmt.Errorf("%w, in format %d", errNewer, e.Version)
	case err != nil:
		return Entry{}, fmt.Errorf("it is not a line of the record: %w", err)
	case e.Version < 1 || e.Seq == 0:
		return Entry{}, errors.New("it is not a line of the record: it has no v or no seq")
	}
	return e, nil
}

// intact reports whether line, which decoded as e, still has the hash that it ends in.
func intact(line []byte, e Entry) bool {
	body, found := bytes.CutSuffix(line, []byte(hashKey+e.Hash+`"}`))
	return found && sum(body) == e.Hash
}

// Denied reports whether a rule stood against e, enforced or not.
func (e Entry) Denied() bool { return e.Verdict == Deny || e.Verdict == LogOnly }

// Milliseconds converts a duration for [Entry.DurationMS].
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
