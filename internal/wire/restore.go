package wire

import "io/fs"

// Restore changes the files below one directory. A sequence of RestoreStep values follows as Input,
// in CBOR. The runner goes on after a step that fails, and reports the first failure at the end.
type Restore struct {
	// Root is absolute. It is created if it is missing, and refused if a link leads to it.
	Root string
	// GitDir says that Root is a git directory outside the workspace. Otherwise it must be the workspace.
	GitDir bool `cbor:",omitempty"`
}

// A RestoreAction is what a RestoreStep does.
type RestoreAction uint8

// The actions. Those that write replace a file or a link in one step.
const (
	// RestoreRemove removes a file, a link or an empty directory. A directory that holds something stays.
	RestoreRemove RestoreAction = iota + 1
	// RestoreDir creates a directory, or changes its mode.
	RestoreDir
	// RestoreFile writes Data, and that of the steps that follow while More is set.
	RestoreFile
	// RestoreLink makes a symlink to Data.
	RestoreLink
	// RestoreMode changes the mode of a regular file.
	RestoreMode
)

// A RestoreStep is one change of a Restore.
type RestoreStep struct {
	Action RestoreAction `cbor:"1,keyasint,omitempty"`
	// Path is relative to the root, which is ".". No link in it is followed.
	Path string      `cbor:"2,keyasint,omitempty"`
	Mode fs.FileMode `cbor:"3,keyasint,omitempty"`
	// Modified is a file's time in Unix nanoseconds. Zero is now, so that build tools notice the change.
	Modified int64 `cbor:"4,keyasint,omitempty"`
	Data     Chunk `cbor:"5,keyasint,omitempty"`
	More     bool  `cbor:"6,keyasint,omitempty"`
}
