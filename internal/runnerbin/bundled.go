//go:build bundled

package runnerbin

import "embed"

// The Makefile's build target fills the directory.
//
//go:embed bundle/*.gz
var bundle embed.FS
