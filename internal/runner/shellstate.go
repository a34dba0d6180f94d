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

// maxSaved bounds what a shell saves, which includes the sandbox's own variables.
const maxSaved = 4 << 20

// lasts reports whether a session keeps a variable. The others belong to one
// shell, or could stop the next from running its script.
func lasts(name string) bool {
	return valid.EnvName(name) &&
		!slices.Contains([]string{markerVariable, "PWD", "SHLVL", "_", "SHELLOPTS", "BASHOPTS", "BASH_ENV"}, name)
}

// stateFile makes the file in which a command's shell saves its state.
func (s *site) stateFile(marker string) (string, error) {
	if s.dir == "" {
		return "", fault.New(fault.Conflict, "nothing ran: a session needs a writable temp directory, and the sandbox has none; leave session out")
	}
	file := s.dir + "/" + marker + ".state"
	// The script may change its umask. If the disk is full, it must still run, to make room.
	_ = os.WriteFile(file, nil, 0o600)
	return file, nil
}

// reportState tells the command's caller if there is none to report.
func (s *site) reportState(stream *wire.Stream, file string) *wire.ShellState {
	state, err := s.shellState(file)
	if err != nil {
		_ = stream.Send(wire.Event{Notice: "sandgate: the session does not keep this call's directory and variables: " + err.Error()})
	}
	return state
}

// shellState reads what a script from saving left in file.
func (s *site) shellState(file string) (*wire.ShellState, error) {
	dir, exports, ok := readSaved(file)
	if !ok {
		return nil, errors.New("the shell ended without reporting them")
	}
	state, env := &wire.ShellState{Dir: dir}, readExports(exports)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if own, has := s.env[name]; lasts(name) && (!has || own != env[name]) && !s.holdsTunnelSecret(env[name]) {
			state.Set = append(state.Set, name+"="+env[name])
		}
	}
	for name := range s.env {
		if _, kept := env[name]; !kept && lasts(name) {
			state.Unset = append(state.Unset, name)
		}
	}
	if state.Size() > wire.MaxShellState {
		return nil, fmt.Errorf("they would be over %d KiB", wire.MaxShellState>>10)
	}
	return state, nil
}

// holdsTunnelSecret reports whether value would be wrong under the next runner.
func (s *site) holdsTunnelSecret(value string) bool {
	return s.tunnel != nil && strings.Contains(value, s.tunnel.login)
}

// readSaved splits a state file into its two parts. ok is false if the file is incomplete.
func readSaved(file string) (dir, exports string, ok bool) {
	dir, rest, _ := strings.Cut(readHead(file, maxSaved), "\n\x00")
	exports, complete := strings.CutSuffix(rest, "\x00")
	return dir, exports, complete && strings.HasPrefix(dir, "/")
}
