// Package checkpoints keeps copies of one sandbox's workspace on the gateway's side, and puts them back.
//
// Content is stored as git blobs, in one pack for each checkpoint that adds any. A directory is a blob too, since
// a git tree cannot hold full modes or what was left out. Stores share nothing, because a runner is not trusted.
package checkpoints

import "time"

// The defaults of [Options].
const (
	DefaultKeep    = 50
	DefaultMaxSize = 2 << 30
)

// MaxFileSize is the size above which a file is left out, unless it is in a git directory.
const MaxFileSize = 100 << 20

// maxLeftOut is how many paths a Checkpoint names as left out.
const maxLeftOut = 100

// A Checkpoint describes the workspace as it was at one time.
type Checkpoint struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Reason, Client, Auto, Kept and Follows are from the [Options]. Kept lapses for old runs and undos.
	Reason  string `json:"reason"`
	Client  string `json:"client,omitempty"`
	Auto    bool   `json:"auto,omitempty"`
	Kept    bool   `json:"kept,omitempty"`
	Follows string `json:"follows,omitempty"`
	// Undoes is Options.Restoring.
	Undoes string `json:"undoes,omitempty"`
	// Files and Bytes count the files and symlinks that it holds.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// LeftOut names the first hundred of the LeftOutCount paths that it does not hold.
	LeftOut      []LeftOut `json:"left_out,omitempty"`
	LeftOutCount int       `json:"left_out_count,omitempty"`
}

// LeftOut is a path that a checkpoint does not hold. A directory's ends in a slash.
type LeftOut struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Options say how to take a checkpoint.
type Options struct {
	// Reason says why it is taken, and Client for whom.
	Reason, Client string
	// Auto is set unless the client asked for it.
	Auto bool
	// Kept marks the first of a run, or an operator's. Only another such checkpoint can push it out.
	Kept bool
	// Follows is the id of the first checkpoint, if several programs discard work in quick succession.
	Follows string
	// Restoring is the id of a checkpoint that is about to be restored. That one is not pushed out, and the new one
	// holds and leaves out the same directories as it does, whatever has become of the ignore rules.
	Restoring string
	// Keep is how many checkpoints the store keeps, and MaxSize how many bytes. Zero means the default.
	Keep    int
	MaxSize int64
}
