// Sandgate is a gateway between coding agents and the machines where their
// commands run.
package main

import (
	"context"
	"os"

	"github.com/sandgate/sandgate/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
