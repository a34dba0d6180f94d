// Package memo shares an answer that is costly to get among all who ask for it.
package memo

import (
	"context"
	"sync"
	"time"
)

// fetchTimeout bounds one fetch, which no caller's context ends.
const fetchTimeout = 30 * time.Second

// A Value is safe for concurrent use, and its zero value is ready.
type Value[K comparable, T any] struct {
	mu      sync.Mutex
	value   T             // guarded by mu
	key     K             // guarded by mu; that of the latest fetch
	began   time.Time     // guarded by mu; when the latest fetch did
	pending chan struct{} // guarded by mu; not nil during a fetch
}

// A Refresh says when and how a Value is fetched.
type Refresh[K comparable, T any] struct {
	Now time.Time
	// A value is fetched again after MaxAge, or after MinAge if Key has changed.
	Key            K
	MinAge, MaxAge time.Duration
	// Wait is how long the caller that starts a fetch waits for it.
	Wait  time.Duration
	Fetch func(ctx context.Context, previous T) T
}

// Get returns the latest value, which is zero until a fetch has ended. current is false if a newer one is due.
func (v *Value[K, T]) Get(ctx context.Context, r Refresh[K, T]) (value T, current bool) {
	if done := v.start(ctx, r); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(r.Wait):
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value, v.pending == nil && v.key == r.Key
}

// start returns nil unless it has begun a fetch.
func (v *Value[K, T]) start(ctx context.Context, r Refresh[K, T]) <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	if age := r.Now.Sub(v.began); v.pending != nil || age < r.MinAge || age < r.MaxAge && v.key == r.Key {
		return nil
	}
	done, previous := make(chan struct{}), v.value
	v.key, v.began, v.pending = r.Key, r.Now, done
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		value := r.Fetch(ctx, previous)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.value, v.pending = value, nil
	}()
	return done
}
