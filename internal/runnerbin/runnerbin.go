// Package runnerbin supplies the runner's executable for a sandbox's platform:
// the one bundled into the gateway, or else one built from the source that the
// gateway carries.
package runnerbin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sandgate/sandgate"
)

// A platform is GOOS-GOARCH, and names a runner's file.
var platformName = regexp.MustCompile(`^[a-z0-9]+-[a-z0-9]+$`)

// A Store supplies runners. It is safe for concurrent use, and several
// processes may share its cache.
type Store struct {
	log    *slog.Logger
	bundle fs.FS // holds bundle/PLATFORM
	source fs.FS
	digest func() (string, error) // of source
	builds singleflight.Group     // by platform
}

// New returns a Store that tells log about its builds.
func New(log *slog.Logger) *Store {
	return newStore(log, bundle, sandgate.RunnerSource())
}

func newStore(log *slog.Logger, bundle, source fs.FS) *Store {
	return &Store{
		log:    log,
		bundle: bundle,
		source: source,
		digest: sync.OnceValues(func() (string, error) { return digest(source) }),
	}
}

// Open returns the runner for a platform and its size, building it if need be.
// When ctx ends, Open returns and the build goes on, for the next caller.
func (s *Store) Open(ctx context.Context, goos, goarch string) (io.ReadCloser, int64, error) {
	platform := goos + "-" + goarch
	if !platformName.MatchString(platform) {
		return nil, 0, fmt.Errorf("no runner for %q: that is not a Go platform", goos+"/"+goarch)
	}
	if file, err := s.bundle.Open("bundle/" + platform); err == nil {
		return withSize(file)
	}

	var path string
	built := s.builds.DoChan(platform, func() (any, error) {
		return s.cached(context.WithoutCancel(ctx), platform)
	})
	select {
	case <-ctx.Done():
		return nil, 0, fmt.Errorf("the runner for %s is still being built, so try again shortly: %w", platform, context.Cause(ctx))
	case result := <-built:
		if result.Err != nil {
			return nil, 0, fmt.Errorf("cannot build the runner for %s: %w", platform, result.Err)
		}
		path, _ = result.Val.(string)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read the cached runner: %w", err)
	}
	return withSize(file)
}

func withSize(file fs.File) (io.ReadCloser, int64, error) {
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, 0, fmt.Errorf("cannot read the runner: %w", err)
	}
	return file, info.Size(), nil
}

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
