package serve

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// lastReplyTimeout bounds the wait for clients to read their last results, once no call is running.
const lastReplyTimeout = 3 * time.Second

// drain waits for the running calls, and then closes the doors. They stay open during
// the wait, so that a new caller learns why it is refused and an operator can still lock.
func (s *server) drain() {
	s.reloading.Lock()
	s.stopping = true
	s.reloading.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), s.config.Limits.DrainTime)
	defer cancel()
	go func() {
		select {
		case <-s.ForceStop:
			cancel()
		case <-ctx.Done():
		}
	}()
	idle := s.gateway.Drain()
	s.Log.Info("stopping", "drain_time", s.config.Limits.DrainTime.String())
	select {
	case <-idle:
	case <-ctx.Done():
		s.Log.Warn("ending the calls that are still running")
	}
	linger, cancelLinger := context.WithTimeout(ctx, lastReplyTimeout)
	defer cancelLinger()
	stopAll(linger, slices.AppendSeq(s.doors, maps.Values(s.sockets)))
}

func stopAll(ctx context.Context, doors []door) {
	var stopping sync.WaitGroup
	for _, d := range doors {
		stopping.Go(func() { d.stop(ctx) })
	}
	stopping.Wait()
}
