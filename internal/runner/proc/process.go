package proc

import "bytes"

// A Process is one row of the system's process table.
type Process struct {
	PID, Parent, Group int
	// Session is 0 on systems that do not report it.
	Session int
	// started is the start time, which distinguishes the process from a later one with the same id.
	started uint64
	zombie  bool
}

// Getenv returns the value that the variable had when p started its program.
// It is empty if p may not be read.
func (p Process) Getenv(name string) string {
	prefix := []byte(name + "=")
	for entry := range bytes.SplitSeq(p.environ(), []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, prefix); ok {
			return string(value)
		}
	}
	return ""
}
