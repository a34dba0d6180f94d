package runnerbin

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// buildTimeout frees the lock from a build that hangs, say on a download.
const buildTimeout = 15 * time.Minute

// build compiles the runner to path, where it appears whole or not at all.
func (s *Store) build(ctx context.Context, platform, path string) error {
	goTool, err := exec.LookPath("go")
	if err != nil {
		return fmt.Errorf("there is no Go toolchain (%w): install Go, use a gateway from `make build`, "+
			"or set runner_path to a copy of sandgate-runner in the sandbox", err)
	}
	s.log.Info("building the runner, once for this version; it can take a minute", "platform", platform)
	began := time.Now()

	module, err := os.MkdirTemp(filepath.Dir(path), "build-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(module) }()
	if err := os.CopyFS(module, s.source); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	output := filepath.Join(module, platform)
	cmd := exec.CommandContext(ctx, goTool, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output, "./cmd/sandgate-runner")
	cmd.Dir = module
	cmd.WaitDelay = time.Second
	goos, goarch, _ := strings.Cut(platform, "-")
	// An empty value would not override `go env -w`. The CPU levels are the
	// lowest, since the sandbox's CPU may be older than this machine's.
	cmd.Env = append(cmd.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GO111MODULE=on", "GOAMD64=v1", "GOARM64=v8.0")
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w: %.2000s", err, bytes.TrimSpace(said))
	}
	if err := os.Rename(output, path); err != nil {
		return err
	}
	s.log.Info("built the runner", "platform", platform, "took", time.Since(began).Round(time.Millisecond), "path", path)
	return nil
}
