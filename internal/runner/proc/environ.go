package proc

import "bytes"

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
