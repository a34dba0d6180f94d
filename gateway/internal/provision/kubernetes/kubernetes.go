// Package kubernetes provisions each sandbox as a Pod, with a volume claim for its workspace and,
// unless it has a network, a NetworkPolicy. The claim is the sandbox: it is made first and deleted
// last, and Pods come and go over it. Labels say which gateway and template each object belongs to.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandgate/sandgate/gateway/internal/provision"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/kube"
	"github.com/sandgate/sandgate/internal/valid"
)

// A Provisioner implements [provision.Provisioner] in one namespace.
type Provisioner struct {
	template  config.Template
	gatewayID string
	client    *kube.Client
	watches   *Watches
}

// New chooses the template's cluster, and does not connect. gatewayID is made of lower-case
// letters and digits, and stays the same when the gateway restarts.
func New(template config.Template, gatewayID string, watches *Watches) (*Provisioner, error) {
	k := template.Kubernetes
	client, err := kube.New(kube.Config{Kubeconfig: k.Kubeconfig, Context: k.Context, Namespace: k.Namespace})
	if err != nil {
		return nil, fmt.Errorf("template %q: %w", template.Name, err)
	}
	return &Provisioner{template: template, gatewayID: gatewayID, client: client, watches: watches}, nil
}

// Close does nothing, since all of a cluster's clients share their connections.
func (p *Provisioner) Close() error { return nil }

// Settings returns the template's settings, with the sandbox's Pod as the backend.
func (p *Provisioner) Settings(name string) config.Sandbox {
	s := p.template.Sandbox(name, p.objectName(name))
	s.Kubernetes.Container = containerName // An admission webhook may add others.
	return s
}

// Create makes a claim and a running Pod.
func (p *Provisioner) Create(ctx context.Context, name, owner string, progress func(string)) error {
	if !valid.Name(name) {
		return fmt.Errorf("%q is not a valid name: %s", name, valid.NameRule)
	}
	return p.change(ctx, "create", name, func(w *waiter) error {
		if err := cmp.Or(checkNew(ctx, p.client.Pods(), w.name), checkNew(ctx, p.client.Claims(), w.name)); err != nil {
			return err
		}
		claim, err := create(ctx, p.client.Claims(), p.newClaim(name, owner))
		if err != nil {
			return err
		}
		if err := p.run(ctx, w, name, claim, progress); err != nil {
			if left := p.remove(context.WithoutCancel(ctx), w); left != nil {
				return fmt.Errorf("%w; and %s is left over: %w", err, w.name, left)
			}
			return err
		}
		return nil
	})
}

// Start makes sure that the sandbox has a running Pod. One that was evicted or has ended is replaced.
func (p *Provisioner) Start(ctx context.Context, name string) (fresh bool, err error) {
	pod, err := find(ctx, p, p.client.Pods(), p.objectName(name))
	if err != nil || pod != nil && running(pod) {
		return false, p.wrapError("start", name, err)
	}
	return true, p.change(ctx, "start", name, func(w *waiter) error {
		claim, err := find(ctx, p, p.client.Claims(), w.name)
		switch {
		case err != nil:
			return err
		case claim == nil || claim.DeletionTimestamp != nil:
			return fmt.Errorf("its workspace, the claim %s, has been deleted: remove the sandbox", w.name)
		case pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending:
			err = p.awaitRunning(ctx, w, claim, nil) // An earlier gateway created it.
		default:
			if err := p.deletePod(ctx, w); err != nil {
				return err
			}
			err = p.run(ctx, w, name, claim, nil)
		}
		if err != nil {
			_ = p.deletePod(context.WithoutCancel(ctx), w) // The first failure is the one to report.
		}
		return err
	})
}

// Stop deletes the Pod and keeps the claim. It returns once the Pod is gone.
func (p *Provisioner) Stop(ctx context.Context, name string) error {
	return p.change(ctx, "stop", name, func(w *waiter) error { return p.deletePod(ctx, w) })
}

// Remove deletes all of the sandbox's objects, and returns once they are gone.
func (p *Provisioner) Remove(ctx context.Context, name string) error {
	return p.change(ctx, "remove", name, func(w *waiter) error { return p.remove(ctx, w) })
}

// List returns a sandbox for each of p's claims, even if it has no Pod.
func (p *Provisioner) List(ctx context.Context) ([]provision.Instance, error) {
	ours := metav1.ListOptions{LabelSelector: labelGateway + "=" + p.gatewayID + "," + labelTemplate + "=" + labelValue(p.template.Name)}
	claims, err := p.client.Claims().List(ctx, ours)
	if err != nil {
		return nil, p.wrapError("list the sandboxes", "", err)
	}
	pods, err := p.client.Pods().List(ctx, ours)
	if err != nil {
		return nil, p.wrapError("list the sandboxes", "", err)
	}
	// A Pod that has ended counts too, since it takes a stop to delete it.
	hasPod := map[string]bool{}
	for _, pod := range pods.Items {
		hasPod[pod.Name] = p.owns(&pod)
	}
	var found []provision.Instance
	for _, claim := range claims.Items {
		if p.owns(&claim) && claim.DeletionTimestamp == nil {
			found = append(found, provision.Instance{Name: claim.Annotations[labelSandbox], Owner: claim.Annotations[annotationOwner], Running: hasPod[claim.Name]})
		}
	}
	slices.SortFunc(found, func(a, b provision.Instance) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// Sizes measures nothing: the API server does not know how full a volume is.
func (p *Provisioner) Sizes(context.Context) (map[string]provision.Size, error) { return nil, nil }

// change calls do with a waiter that hears of every change to the sandbox's objects from now on.
func (p *Provisioner) change(ctx context.Context, verb, name string, do func(*waiter) error) error {
	w, err := p.watches.join(ctx, p, p.objectName(name))
	if err == nil {
		defer w.leave()
		err = do(w)
	}
	return p.wrapError(verb, name, err)
}

// run creates a Pod over claim, and waits for it. The sandbox must have no Pod.
func (p *Provisioner) run(ctx context.Context, w *waiter, name string, claim *corev1.PersistentVolumeClaim, progress func(string)) error {
	pod, err := p.newPod(name)
	if err != nil {
		return err
	}
	if err := p.checkMounts(ctx); err != nil {
		return err
	}
	// The policy is made anew, since the template's network may have changed, or someone may have edited it.
	isolated := p.template.Network != config.ClusterNetwork
	if _, err := deleteOwn(ctx, p, p.client.NetworkPolicies(), w.name); err != nil && (isolated || !apierrors.IsForbidden(err)) {
		return err
	}
	if isolated {
		if _, err := create(ctx, p.client.NetworkPolicies(), p.newPolicy(name, claim)); err != nil {
			return err
		}
	}
	if _, err := create(ctx, p.client.Pods(), pod); err != nil {
		return err
	}
	return p.awaitRunning(ctx, w, claim, progress)
}

// checkMounts refuses a claim that is missing, or that holds what no sandbox may read.
func (p *Provisioner) checkMounts(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, m := range p.template.Mounts {
		if m.Volume == "" {
			return fmt.Errorf("a Pod cannot mount the directory %s", m.Directory)
		}
		switch claim, err := p.client.Claims().Get(ctx, m.Volume); {
		case err != nil:
			return fmt.Errorf("mounts: %w", err)
		case claim.Labels[labelSandbox] != "":
			return fmt.Errorf("claim %q is the workspace of a sandbox, and cannot be shared", m.Volume)
		case claim.Labels[labelApp] == appName:
			return fmt.Errorf("claim %q holds a gateway's state, and cannot be shared", m.Volume)
		}
	}
	return nil
}

func (p *Provisioner) remove(ctx context.Context, w *waiter) error {
	if err := p.deletePod(ctx, w); err != nil {
		return err
	}
	// Sandboxes with a network need no rights to policies, and the cluster deletes a policy with its claim.
	if _, err := deleteOwn(ctx, p, p.client.NetworkPolicies(), w.name); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	return deleteAndWait(ctx, p, p.client.Claims(), w, "claim %s is still being deleted: see whether another Pod mounts it")
}

func (p *Provisioner) deletePod(ctx context.Context, w *waiter) error {
	return deleteAndWait(ctx, p, p.client.Pods(), w, "Pod %s is still being deleted: if its node is lost for good, delete the node, or the Pod with --force")
}

// wrapError adds to err what failed and, for the common errors, what to do. It returns nil for nil.
func (p *Provisioner) wrapError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	var remedy string
	if _, failed := errors.AsType[*url.Error](err); failed {
		remedy = "cannot reach the cluster: "
	} else if apierrors.IsUnauthorized(err) {
		remedy = "the cluster refuses the gateway's credentials: "
	} else if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "in API group") {
		remedy = "the gateway's Role lacks a permission: "
	}
	if name != "" {
		verb += fmt.Sprintf(" sandbox %q", name)
	}
	return fmt.Errorf("cannot %s of template %q: %s%w", verb, p.template.Name, remedy, err)
}
