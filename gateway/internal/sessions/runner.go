package sessions

import (
	"net"
	"path"
	"regexp"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// runnerPlaces are the parts of a command's environment that differ from one runner to the next.
// A session holds them once it adds to a variable that the runner sets, such as PATH or JAVA_TOOL_OPTIONS.
type runnerPlaces struct{ tempDir, tunnel string }

func placesOf(info wire.Info) runnerPlaces { return runnerPlaces{info.TempDir, info.TunnelAddress} }

// moveTo returns state with each mention of from's private directory and tunnel changed to next's.
func (from runnerPlaces) moveTo(next runnerPlaces, state wire.ShellState) wire.ShellState {
	if from == next {
		return state
	}
	var patterns []string
	replacements := map[string]string{}
	replace := func(old, with string) {
		patterns, replacements[old] = append(patterns, regexp.QuoteMeta(old)+`\b`), with
	}
	if path.IsAbs(from.tempDir) && path.IsAbs(next.tempDir) {
		replace(path.Dir(from.tempDir), path.Dir(next.tempDir))
	}
	_, oldPort, _ := net.SplitHostPort(from.tunnel)
	_, newPort, _ := net.SplitHostPort(next.tunnel)
	if oldPort != "" && newPort != "" {
		replace(from.tunnel, next.tunnel)
		replace("proxyPort="+oldPort, "proxyPort="+newPort) // as a JVM is given it
	}
	// A runner chooses these strings, so they may not be UTF-8.
	mention, err := regexp.Compile(strings.Join(patterns, "|"))
	if err != nil {
		return state
	}
	move := func(text string) string {
		return mention.ReplaceAllStringFunc(text, func(old string) string { return replacements[old] })
	}
	moved := wire.ShellState{Dir: move(state.Dir), Unset: state.Unset}
	for _, entry := range state.Set {
		moved.Set = append(moved.Set, move(entry))
	}
	return moved
}

// namesTempFile reports whether value names something in the temp directory, which goes with its runner.
func (from runnerPlaces) namesTempFile(value string) bool {
	return from.tempDir != "" && strings.Contains(value, from.tempDir+"/")
}
