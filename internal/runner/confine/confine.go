// Package confine has the kernel limit what a sandbox's processes can reach.
//
// [RestrictWrites] works on any backend. [Isolate] builds the local sandbox: it restarts the runner
// in new namespaces, where [Enter] builds a root file system and runs the supervisor. Where
// namespaces are forbidden, it uses Landlock alone.
package confine

import (
	"encoding/json"
	"os"

	"github.com/sandgate/sandgate/internal/wire"
)

// EnterFlag is the argument for which the runner must call [Enter].
const EnterFlag = "--enter"

// TerminalsFlag is the argument for which the runner must call [ServeTerminals].
const TerminalsFlag = "--terminals"

// reportVariable carries a Report to the isolated runner.
const reportVariable = "SANDGATE_ISOLATED"

// A Report says how this process is isolated. It is zero if it is not.
type Report struct {
	// Kind is "namespaces" or "landlock".
	Kind string
	// Home is the sandbox's own home directory.
	Home string
	// GitDir is where the sandbox has its copy of the git directory, which may be outside the workspace.
	GitDir string
	// Gaps describes, for the operator, what the isolation fails to prevent.
	Gaps []string
	// TerminalsFD, unless it is zero, is the socket to [ServeTerminals].
	TerminalsFD int
}

// Requested reports whether the gateway has asked for [Isolate].
func Requested() bool { return os.Getenv(wire.IsolationVariable) != "" }

// TakeReport returns the report and removes it from the environment, so that commands do not inherit it.
func TakeReport() (report Report) {
	_ = json.Unmarshal([]byte(os.Getenv(reportVariable)), &report) // It is unset on other backends.
	_ = os.Unsetenv(reportVariable)
	return report
}
