// Package confine has the kernel limit what a sandbox's processes can reach.
//
// [Writes] serves any backend. [Isolate] makes the local sandbox: it starts the
// runner again in new namespaces, where [Enter] builds a root and becomes the
// keeper. Where namespaces are forbidden, it makes do with Landlock.
package confine

import (
	"encoding/json"
	"os"

	"github.com/sandgate/sandgate/internal/wire"
)

// EnterFlag is the argument for which the runner must call [Enter].
const EnterFlag = "--enter"

// reportVariable carries a Report to the isolated runner.
const reportVariable = "SANDGATE_ISOLATED"

// A Report says how this process is isolated. It is zero if it is not.
type Report struct {
	// Kind is "namespaces" or "landlock".
	Kind string
	// Home is the sandbox's own home directory.
	Home string
	// Gaps says what is left open.
	Gaps []string
}

// Wanted reports whether the gateway has asked for [Isolate].
func Wanted() bool { return os.Getenv(wire.IsolationVariable) != "" }

// TakeReport removes the report from the environment, so that commands do not
// inherit it.
func TakeReport() (report Report) {
	_ = json.Unmarshal([]byte(os.Getenv(reportVariable)), &report) // It is unset on other backends.
	_ = os.Unsetenv(reportVariable)
	return report
}
