package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/kube"
)

// retryInterval is the wait before a server that has failed is asked again.
const retryInterval = time.Second

// Watches lets all of a gateway's provisioners share one watch on each kind of object in a namespace. The
// watches run only while a sandbox is being changed, so idle ones cost no requests. The zero value is ready.
type Watches struct {
	mu    sync.Mutex
	feeds map[config.Cluster]*feed // guarded by mu
}

// A feed is the watches on one namespace.
type feed struct {
	stop context.CancelFunc
	// started is closed once the watches run, or err is set.
	started chan struct{}
	err     error

	mu      sync.Mutex
	waiters map[*waiter]bool // guarded by mu
}

// join returns a waiter for the objects called name, once it can miss no change to them.
func (ws *Watches) join(ctx context.Context, p *Provisioner, name string) (*waiter, error) {
	w, cluster := &waiter{name: name, changed: make(chan struct{}, 1)}, p.template.Kubernetes.Cluster
	ws.mu.Lock()
	f := ws.feeds[cluster]
	if f == nil {
		if f = startFeed(p.client, labelGateway+"="+p.gatewayID); ws.feeds == nil {
			ws.feeds = map[config.Cluster]*feed{}
		}
		ws.feeds[cluster] = f
	}
	f.set(w, true)
	ws.mu.Unlock()
	w.leave = func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if f.set(w, false) == 0 {
			f.stop()
			delete(ws.feeds, cluster)
		}
	}

	var err error
	select {
	case <-f.started:
		err = f.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(requestTimeout):
		err = errors.New("the cluster at " + p.client.REST.Host + " does not answer")
	}
	if err != nil {
		w.leave()
		return nil, err
	}
	return w, nil
}

func startFeed(client *kube.Client, selector string) *feed {
	ctx, stop := context.WithCancel(context.Background())
	f := &feed{stop: stop, started: make(chan struct{}), waiters: map[*waiter]bool{}}
	pods, claims, events := make(chan error, 1), make(chan error, 1), make(chan error, 1)
	go follow(ctx, f, client.Pods(), selector, pods)
	go follow(ctx, f, client.Claims(), selector, claims)
	go follow(ctx, f, client.Events(), "", events) // Events have no labels.
	go func() {
		defer close(f.started)
		f.err = cmp.Or(<-pods, <-claims)
		<-events // They only add detail, so the gateway can do without.
	}()
	return f
}

// set adds or removes a waiter, and returns how many there are.
func (f *feed) set(w *waiter, waiting bool) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiters[w] = true; !waiting {
		delete(f.waiters, w)
	}
	return len(f.waiters)
}

// notify wakes the waiters that changed concerns, or all of them if it is nil.
func (f *feed) notify(changed runtime.Object) {
	var name string
	event, isEvent := changed.(*corev1.Event)
	if isEvent {
		name = event.InvolvedObject.Name
	} else if o, ok := changed.(metav1.Object); ok {
		name = o.GetName()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.waiters {
		if changed == nil || w.name == name {
			w.wake(event)
		}
	}
}

// A list is a pointer to a list of objects.
type list[L any] interface {
	*L
	metav1.ListInterface
}

// follow keeps a watch running until ctx ends. first gets the outcome of the first attempt.
func follow[T, L any, P list[L]](ctx context.Context, f *feed, objects kube.Resource[T, L], selector string, first chan<- error) {
	for ctx.Err() == nil {
		// A watch that starts at a list's version is spared a copy of every object.
		var changes watch.Interface
		now, err := objects.List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 1})
		if err == nil {
			changes, err = objects.Watch(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: P(now).GetResourceVersion()})
		}
		if first != nil {
			if first <- err; apierrors.IsForbidden(err) {
				return
			}
			first = nil
		} else {
			f.notify(nil) // Anything may have changed in the gap.
		}
		if err == nil {
			for change := range changes.ResultChan() {
				if change.Type == watch.Error {
					break
				}
				f.notify(change.Object)
			}
			changes.Stop()
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
		}
	}
}
