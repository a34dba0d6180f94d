package wire

import (
	"crypto/ed25519"
	"time"
)

// JobsVersion changes with the meaning of any message that an attached runner serves: Resume, Follow,
// Release, Answer, Lock, Rules, Denials and Leave. It is apart from [Version] so that jobs outlast an upgrade.
const JobsVersion = 1

// A Job makes a [Run] a background job. The Run is answered once the process exists, and the runner
// keeps the job and the end of its output until a [Release].
type Job struct {
	ID string
	// Buffer is how many bytes of each stream are kept.
	Buffer int
	// Stderr is what the gateway has already written to that stream.
	Stderr []byte `cbor:",omitempty"`
	// DetachGrace is how long the runner waits for a gateway after losing its link. Zero is not at all.
	DetachGrace time.Duration `cbor:",omitempty"`
	// Key checks the signature of a gateway that attaches.
	Key ed25519.PublicKey `cbor:",omitempty"`
}

// Follow asks for a job's output from these offsets on, and then for its exit.
type Follow struct {
	Job            string
	Stdout, Stderr int64
}

// Release ends a job, has the runner forget it, or both.
type Release struct {
	Job string
	// End ends the command and all that it started, even if it has exited.
	End bool `cbor:",omitempty"`
	// Grace is the time from SIGTERM to SIGKILL.
	Grace  time.Duration `cbor:",omitempty"`
	Forget bool          `cbor:",omitempty"`
}

// A RunnerAddress says where a later runner in the same sandbox finds this one.
//
// On that socket the runner sends JobsVersion as one byte and ChallengeSize random bytes. The gateway
// answers with its signature of [AttachMessage], and a session begins as on a runner's standard streams.
type RunnerAddress struct {
	// Name differs for every runner.
	Name   string
	Socket string
	// PID is the process that must be listening, so that no other can relay the challenge.
	PID int
}

// ChallengeSize is the length of the challenge that a runner sends to whoever attaches.
const ChallengeSize = 32

// AttachMessage is what a gateway signs to attach to a runner of the sandbox that has id as its [Setup].ID.
func AttachMessage(id string, challenge []byte) []byte {
	return append([]byte("sandgate attach\x00"+id+"\x00"), challenge...)
}

// Resume is the first request to an attached runner, which ends and forgets each job that is not listed.
type Resume struct{ Jobs []string }
