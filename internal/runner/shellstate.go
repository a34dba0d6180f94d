package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/valid"
	"github.com/sandgate/sandgate/internal/wire"
)

// maxStateFileSize bounds what a shell saves, which includes the sandbox's own variables.
const maxStateFileSize = 4 << 20

// isSessionVariable reports whether a variable carries over to a session's next call. The ones left
// out are specific to one shell, or could stop the next shell from running its script.
func isSessionVariable(name string) bool {
	return valid.EnvName(name) &&
		!slices.Contains([]string{markerVariable, "PWD", "SHLVL", "_", "SHELLOPTS", "BASHOPTS", "BASH_ENV"}, name)
}

// createStateFile makes the file in which a command's shell saves its state.
func (s *sandbox) createStateFile(marker string) (string, error) {
	if s.dir == "" {
		return "", fault.New(fault.Conflict, "nothing ran: a session needs a writable temp directory, and the sandbox has none; leave session out")
	}
	file := s.dir + "/" + marker + ".state"
	// Create it before the script can change the umask. Ignore a full disk: the script may free space.
	_ = os.WriteFile(file, nil, 0o600)
	return file, nil
}

// reportState returns the saved shell state. If there is none, it sends the caller a notice.
func (s *sandbox) reportState(stream *wire.Stream, file string) *wire.ShellState {
	state, err := s.readShellState(file)
	if err != nil {
		_ = stream.Send(wire.Event{Notice: "sandgate: the session does not keep this call's directory and variables: " + err.Error()})
	}
	return state
}

// readShellState parses the file that a script from withStateSaving wrote.
func (s *sandbox) readShellState(file string) (*wire.ShellState, error) {
	dir, exports, ok := readSaved(file)
	if !ok {
		return nil, errors.New("the shell ended without reporting them")
	}
	state, env := &wire.ShellState{Dir: dir}, readExports(exports)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if own, has := s.env[name]; isSessionVariable(name) && (!has || own != env[name]) && !s.holdsTunnelSecret(env[name]) {
			state.Set = append(state.Set, name+"="+env[name])
		}
	}
	for name := range s.env {
		if _, kept := env[name]; !kept && isSessionVariable(name) {
			state.Unset = append(state.Unset, name)
		}
	}
	if state.Size() > wire.MaxShellState {
		return nil, fmt.Errorf("they would be over %d KiB", wire.MaxShellState>>10)
	}
	return state, nil
}

// holdsTunnelSecret reports whether value has the tunnel's password, which changes with each runner.
func (s *sandbox) holdsTunnelSecret(value string) bool {
	return s.tunnel != nil && strings.Contains(value, s.tunnel.credentials)
}

// readSaved splits a state file into its two parts. ok is false if the file is incomplete.
func readSaved(file string) (dir, exports string, ok bool) {
	dir, rest, _ := strings.Cut(readHead(file, maxStateFileSize), "\n\x00")
	exports, complete := strings.CutSuffix(rest, "\x00")
	return dir, exports, complete && strings.HasPrefix(dir, "/")
}
