//go:build !bundled

package runnerbin

import "embed"

// Without the bundled tag, every runner is built on demand.
var bundle embed.FS
