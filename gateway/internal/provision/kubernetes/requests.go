package kubernetes

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/kube"
)

const (
	requestTimeout = 30 * time.Second
	// quotaLag is how long a quota may go on counting an object that has just been deleted.
	quotaLag = 2 * time.Second
	// deleteTimeout is how long an object may take to go.
	deleteTimeout = 2 * time.Minute
)

// An object is a pointer to a Pod, a claim or a NetworkPolicy.
type object[T any] interface {
	*T
	metav1.Object
}

// find returns nil if there is no such object, or if p did not create it.
func find[T, L any, P object[T]](ctx context.Context, p *Provisioner, objects kube.Resource[T, L], name string) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := objects.Get(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && !p.owns(P(found)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return found, checkFormat(P(found))
}

// create sees a request through once it is sent, since the server might carry out one that was canceled.
func create[T, L any](ctx context.Context, objects kube.Resource[T, L], want *T) (*T, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	for began := time.Now(); ; time.Sleep(100*time.Millisecond + rand.N(400*time.Millisecond)) {
		created, err := objects.Create(ctx, want)
		switch {
		case apierrors.IsAlreadyExists(err):
			return nil, fmt.Errorf("%w: %w", provision.ErrExists, err)
		case apierrors.IsConflict(err): // Another request was counted against the quota at the same moment.
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") && time.Since(began) < quotaLag:
		default:
			return created, err
		}
	}
}

// checkNew fails unless name is free, and the gateway has the rights to clear up an object that it creates there.
func checkNew[T, L any](ctx context.Context, objects kube.Resource[T, L], name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := objects.Get(ctx, name)
	if err == nil {
		return fmt.Errorf("%w in the cluster, by %s", provision.ErrExists, name)
	} else if apierrors.IsNotFound(err) {
		err = objects.Delete(ctx, name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// deleteOwn asks for an object's deletion if p created it, and reports whether it was there.
func deleteOwn[T, L any, P object[T]](ctx context.Context, p *Provisioner, objects kube.Resource[T, L], name string) (found bool, err error) {
	existing, err := find[T, L, P](ctx, p, objects, name)
	if err != nil || existing == nil || P(existing).GetDeletionTimestamp() != nil {
		return existing != nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = objects.Delete(ctx, name, metav1.DeleteOptions{Preconditions: new(metav1.Preconditions{UID: new(P(existing).GetUID())})})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return true, err
}

// deleteAndWait returns once w's object is gone. If it stays, the error is stuck with the object's name for %s.
func deleteAndWait[T, L any, P object[T]](ctx context.Context, p *Provisioner, objects kube.Resource[T, L], w *waiter, stuck string) error {
	if found, err := deleteOwn[T, L, P](ctx, p, objects, w.name); err != nil || !found {
		return err
	}
	return w.until(ctx, nil, func() (*obstacle, error) {
		if existing, err := find[T, L, P](ctx, p, objects, w.name); err != nil || existing == nil {
			return nil, err
		}
		return &obstacle{"deleting", fmt.Sprintf(stuck, w.name), deleteTimeout}, nil
	})
}
