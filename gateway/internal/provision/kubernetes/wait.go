package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// waitTimeout bounds a whole wait, such as for a new node and then a large image.
	waitTimeout = 9 * time.Minute
	// outageTimeout is how long a wait outlasts an API server that fails.
	outageTimeout = time.Minute
	maxEvents     = 32
)

// A waiter hears of changes to the objects of one sandbox.
type waiter struct {
	// name is that of the objects.
	name    string
	changed chan struct{}
	leave   func()

	mu     sync.Mutex
	events []*corev1.Event // guarded by mu; the latest ones, oldest first
}

// wake tells w of a change. event may be nil.
func (w *waiter) wake(event *corev1.Event) {
	if event != nil {
		w.mu.Lock()
		w.events = append(w.events[max(0, len(w.events)-maxEvents):], event)
		w.mu.Unlock()
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *waiter) seenEvents() []*corev1.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.events)
}

// An obstacle is why a wait goes on. It becomes an error once obstacles of its kind have lasted for patience.
type obstacle struct {
	kind, text string
	patience   time.Duration
}

// until calls look after each change, until it finds no obstacle. progress, unless nil, gets each new one.
func (w *waiter) until(ctx context.Context, progress func(string), look func() (*obstacle, error)) error {
	var last obstacle
	began := time.Now()
	for since := began; ; {
		found, err := look()
		timeout := waitTimeout - time.Since(began)
		switch {
		case err == nil && found == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case apierrors.IsForbidden(err) && last.kind != "outage": // A server that is starting up forbids everything.
			return err
		case err != nil:
			found = &obstacle{"outage", "the cluster does not answer: " + err.Error(), outageTimeout}
		}
		if found.kind != last.kind {
			since = time.Now()
		}
		found.text = fmt.Sprintf("%.2000s", strings.Join(strings.Fields(found.text), " "))
		if timeout = min(timeout, found.patience-time.Since(since)); timeout <= 0 {
			if found.patience == waitTimeout {
				return fmt.Errorf("it is not ready after %v: %s", waitTimeout, found.text)
			}
			return errors.New(found.text)
		}
		if progress != nil && found.text != last.text {
			progress(found.text)
		}
		if last = *found; err != nil {
			timeout = retryInterval
		}
		select {
		case <-w.changed:
		case <-time.After(timeout):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
