package serve

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// lingerTime bounds the wait for clients to take their last results, once no call is running.
const lingerTime = 3 * time.Second

// drain lets the running calls end, and then shuts the doors. Until then those
// stay open, to tell a new caller why it is refused and to let an operator lock.
func (s *server) drain() {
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
	linger, cancelLinger := context.WithTimeout(ctx, lingerTime)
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
