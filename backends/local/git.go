package local

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/local/internal/gitmirror"
)

const (
	// gitDirName is the directory, beside the sandbox's home, that holds its copy of the git directory.
	gitDirName = "git"
	// gitSyncInterval is how soon a change is copied while the stream is silent.
	gitSyncInterval = 100 * time.Millisecond
)

// A gitStream updates the sandbox's copy of the git directory before a request goes in, and the
// real directory before a result comes out. So each side sees all that the other has finished.
type gitStream struct {
	backends.Stream
	mirror   *gitmirror.Mirror
	stop     context.CancelFunc
	reported sync.Once
}

func newGitStream(shell backends.Stream, mirror *gitmirror.Mirror) *gitStream {
	ctx, stop := context.WithCancel(context.Background())
	s := &gitStream{Stream: shell, mirror: mirror, stop: stop}
	go func() {
		for tick := time.Tick(gitSyncInterval); ctx.Err() == nil; <-tick {
			s.report(mirror.Sync())
		}
	}()
	return s
}

// report tells of the first failure only, since each later change meets it again.
func (s *gitStream) report(err error) {
	if err != nil {
		s.reported.Do(func() { slog.Warn("the sandbox's git directory is out of step", "error", err) })
	}
}

func (s *gitStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.report(s.mirror.Sync())
	return n, err
}

func (s *gitStream) Write(p []byte) (int, error) {
	s.report(s.mirror.Sync())
	return s.Stream.Write(p)
}

func (s *gitStream) Close() error {
	err := s.Stream.Close()
	s.stop()
	s.report(s.mirror.Close())
	return err
}
