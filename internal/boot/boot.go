// Package boot starts the runner through a shell in a sandbox, and uploads it first if necessary.
package boot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/internal/quote"
)

// A Source supplies the runner's executable, and its size, for a platform.
type Source interface {
	Open(ctx context.Context, goos, goarch string) (io.ReadCloser, int64, error)
}

// Options adjust Start.
type Options struct {
	// RunnerPath is a runner that the sandbox already has. Empty means upload one.
	RunnerPath string
	// Avoid is a directory that the runner is not uploaded into: the workspace.
	// Empty, or the root directory, excludes nothing.
	Avoid string
	// Stderr gets the runner's standard error once it is ready. Nil discards it.
	Stderr io.Writer
}

// runnerName is the base name of the runner's file.
const runnerName = "sandgate-runner"

// Start starts a runner in b's sandbox and returns its standard streams, just
// past the line with which it says that it is ready. An uploaded runner gets the
// argument --uploaded, and must remove its file and that file's directory.
//
// ctx bounds the start only. A start that fails removes what it uploaded, which
// can take a few seconds beyond ctx.
func Start(ctx context.Context, b backends.Backend, runners Source, opts Options) (backends.Stream, error) {
	if opts.RunnerPath == "" {
		return upload(ctx, b, runners, opts)
	}
	if !path.IsAbs(opts.RunnerPath) || path.Base(opts.RunnerPath) != runnerName {
		return nil, fmt.Errorf("runner_path %q must be an absolute path that ends in /%s", opts.RunnerPath, runnerName)
	}
	sh, err := openShell(ctx, b)
	if err != nil {
		return nil, err
	}
	if err := sh.exec(opts.RunnerPath, ""); err != nil {
		return nil, sh.fail(fmt.Errorf("cannot start runner_path %s, which must be a runner built for the sandbox's platform: %w", opts.RunnerPath, err))
	}
	return sh.handOver(opts.Stderr)
}

// exec replaces the shell with a runner that is in place, and waits for it.
func (sh *shell) exec(file, argument string) error {
	if err := sh.run(fmt.Sprintf("echo \"$sg_mark starting\"\nexec %s %s", quote.Words(file), argument)); err != nil {
		return err
	}
	return sh.awaitRunner()
}

func (sh *shell) awaitRunner() error {
	if _, err := sh.expect("starting"); err != nil {
		return err
	}
	line, err := sh.out.ReadSlice('\n')
	switch {
	case string(line) == runnerName+" ready\n":
		return nil
	case len(line) > 0:
		return fmt.Errorf("the program printed %.80q, which a runner does not", line)
	case errors.Is(err, io.EOF):
		return errors.New("it ended before it was ready")
	}
	return err
}
