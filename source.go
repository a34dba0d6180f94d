// Package sandgate carries the source of the runner, the program that the
// gateway starts in each sandbox. It is here because only a package at the root
// of the module can embed go.mod. The gateway itself is in package gateway.
package sandgate

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum configs policy
//go:embed cmd/sandgate-runner internal/backlog internal/editor internal/escape internal/fault internal/localfs internal/runner internal/valid internal/wire
var source embed.FS

// RunnerSource returns a Go module in which ./cmd/sandgate-runner builds.
// What else it holds may change in any version.
func RunnerSource() fs.FS { return source }
