package wire

// MaxShellState bounds the bytes in a ShellState, so that it fits in one Event
// and the next shell can always be started with it.
const MaxShellState = 96 << 10

// A ShellState is the directory and variables that a session carries from one call to the next.
type ShellState struct {
	Dir string
	// Set, as NAME=VALUE, and Unset are how its exported variables differ from the sandbox's own.
	Set, Unset []string
}

// Size is what counts against MaxShellState. It allows for the encoding.
func (s *ShellState) Size() int {
	const overhead = 8
	size := len(s.Dir)
	for _, list := range [][]string{s.Set, s.Unset} {
		for _, entry := range list {
			size += len(entry) + overhead
		}
	}
	return size
}
