// Package runnerbin supplies the runner's executable for a sandbox's platform:
// the one bundled into the gateway, or else one built from the source that the
// gateway carries.
package runnerbin

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/sandgate/sandgate"
)

// A platform is GOOS-GOARCH, and names a runner's file.
var platformName = regexp.MustCompile(`^[a-z0-9]+-[a-z0-9]+$`)

// A Store supplies runners. It is safe for concurrent use, and several
// processes may share its cache.
type Store struct {
	log    *slog.Logger
	bundle fs.FS // holds bundle/PLATFORM.gz
	source fs.FS
	digest func() (string, error) // of source
	builds singleflight.Group     // by platform

	mu       sync.Mutex
	unpacked map[string][]byte // the bundled runners that have been asked for
}

// New returns a Store that tells log about its builds.
func New(log *slog.Logger) *Store {
	return newStore(log, bundle, sandgate.RunnerSource())
}

func newStore(log *slog.Logger, bundle, source fs.FS) *Store {
	return &Store{
		log:      log,
		bundle:   bundle,
		source:   source,
		unpacked: map[string][]byte{},
		digest:   sync.OnceValues(func() (string, error) { return digest(source) }),
	}
}

// Open returns the runner for a platform and its size, building it if need be.
// When ctx ends, Open returns and the build goes on, for the next caller.
func (s *Store) Open(ctx context.Context, goos, goarch string) (io.ReadCloser, int64, error) {
	platform := goos + "-" + goarch
	if !platformName.MatchString(platform) {
		return nil, 0, fmt.Errorf("no runner for %q: that is not a Go platform", goos+"/"+goarch)
	}
	if runner, err := s.bundled(platform); err == nil {
		return io.NopCloser(bytes.NewReader(runner)), int64(len(runner)), nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("cannot read the bundled runner for %s: %w", platform, err)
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

// bundled unpacks a platform's runner once, since that takes longer than sending it.
func (s *Store) bundled(platform string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if runner, ok := s.unpacked[platform]; ok {
		return runner, nil
	}
	file, err := s.bundle.Open("bundle/" + platform + ".gz")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	runner, err := io.ReadAll(reader)
	if err == nil {
		s.unpacked[platform] = runner
	}
	return runner, err
}

func withSize(file fs.File) (io.ReadCloser, int64, error) {
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, 0, fmt.Errorf("cannot read the runner: %w", err)
	}
	return file, info.Size(), nil
}
