package runner

// This file keeps a runner going for its jobs once its link is lost. It takes no new work from then
// on: the gateway starts another runner for that, and reaches this one through it (see attach.go).

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sandgate/sandgate/internal/wire"
)

// A currentSession is the latest session with a gateway. It may be closed.
type currentSession struct{ atomic.Pointer[yamux.Session] }

func (c *currentSession) OpenStream(ctx context.Context) (*yamux.Stream, error) {
	return c.Load().OpenStream(ctx)
}

// stayForJobs returns when the runner should end: once it has lost its first link and has no jobs,
// or when no gateway has attached within the grace time.
func (w *worker) stayForJobs() error {
	var expired <-chan time.Time
	lost := w.first.CloseChan()
	for {
		select {
		case <-lost:
			w.detach()
			w.mu.Lock()
			grace := w.detachGrace
			w.mu.Unlock()
			if grace == 0 || w.leave.Load() != nil || !w.hasJobs() {
				return nil
			}
			lost, expired = nil, time.After(grace)
			_ = w.listen(w.sandbox.Load()) // A command may have removed the socket.
		case conn := <-w.attached:
			w.detach() // The gateway may have given up a link that still looks sound from here.
			session, err := wire.RunnerSide(conn)
			if err != nil {
				return err
			}
			w.session.Store(session)
			go w.serveSession(session)
			lost, expired = session.CloseChan(), nil
		case <-w.jobForgotten:
			if w.first.IsClosed() && !w.hasJobs() {
				return nil
			}
		case <-expired:
			w.abandoned.Store(true)
			return errors.New("no gateway attached in time")
		}
	}
}

func (w *worker) hasJobs() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.jobs) > 0
}

// detach closes the current session, locks the spawn check and ends the foreground commands.
func (w *worker) detach() {
	session := w.session.Load()
	go func() { _ = session.Close() }() // Closing a frozen transport takes a while.
	<-session.CloseChan()
	w.locking.Lock()
	_ = w.spawnCheck.SetLock(wire.Lock{}) // It fails only without a supervisor, when nothing can start.
	w.locking.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.commands {
		c.cancel()
	}
}

// setLock ignores a request that was held up on a session that has since been closed.
func (w *worker) setLock(from *yamux.Session, lock wire.Lock) error {
	w.locking.Lock()
	defer w.locking.Unlock()
	if from.IsClosed() {
		return errReplaced
	}
	return w.spawnCheck.SetLock(lock)
}

// servedWhenAttached reports whether r is one of the requests that [wire.JobsVersion] covers.
func servedWhenAttached(r wire.Request) bool {
	return r.Resume != nil || r.Follow != nil || r.Release != nil || r.Answer != nil || r.Lock != nil || r.Rules != nil || r.Denials || r.Leave != nil
}

// shareDir marks the runner's directory as in use, for as long as the process lives.
func (s *sandbox) shareDir() {
	if dir, err := os.Open(s.dir); err == nil {
		s.dirInUse = dir
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	}
}

// removeDirIfUnused removes the runner's directory unless another runner of the sandbox is alive.
func (s *sandbox) removeDirIfUnused() {
	_ = s.dirInUse.Close()
	dir, err := os.Open(s.dir)
	if err != nil {
		return
	}
	defer dir.Close()
	if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		s.removeDir(true)
	}
}
