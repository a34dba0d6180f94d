// Command sandgate-runner is what the gateway starts inside a sandbox. It is
// not meant to be run by hand, except under the name sandgate-pr.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/runner"
	"github.com/sandgate/sandgate/internal/runner/prtool"
)

func main() {
	if filepath.Base(os.Args[0]) == prtool.Name {
		os.Exit(prtool.Main(os.Args[1:]))
	}
	if err := runner.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sandgate-runner:", err)
		os.Exit(1)
	}
}
