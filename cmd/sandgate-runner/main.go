// Command sandgate-runner is what the gateway starts inside a sandbox. It is
// not meant to be run by hand.
package main

import (
	"fmt"
	"os"

	"github.com/sandgate/sandgate/internal/runner"
)

func main() {
	if err := runner.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sandgate-runner:", err)
		os.Exit(1)
	}
}
