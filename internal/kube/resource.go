package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// A Resource is the objects of type T in one namespace, whose list has type L. Its methods are
// those of client-go's generated clients, and so are its errors: see k8s.io/apimachinery/pkg/api/errors.
type Resource[T, L any] struct {
	client          *rest.RESTClient
	namespace, name string
}

// ResourceOf returns a resource of the core or networking group by its plural name, such as "nodes".
func ResourceOf[T, L any](c *Client, version schema.GroupVersion, name string) Resource[T, L] {
	return Resource[T, L]{c.Group(version), c.Namespace, name}
}

// Pods returns the namespace's Pods.
func (c *Client) Pods() Resource[corev1.Pod, corev1.PodList] {
	return ResourceOf[corev1.Pod, corev1.PodList](c, corev1.SchemeGroupVersion, "pods")
}

// Claims returns the namespace's PersistentVolumeClaims.
func (c *Client) Claims() Resource[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList] {
	return ResourceOf[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](c, corev1.SchemeGroupVersion, "persistentvolumeclaims")
}

// Events returns the namespace's Events.
func (c *Client) Events() Resource[corev1.Event, corev1.EventList] {
	return ResourceOf[corev1.Event, corev1.EventList](c, corev1.SchemeGroupVersion, "events")
}

// NetworkPolicies returns the namespace's NetworkPolicies.
func (c *Client) NetworkPolicies() Resource[networkingv1.NetworkPolicy, networkingv1.NetworkPolicyList] {
	return ResourceOf[networkingv1.NetworkPolicy, networkingv1.NetworkPolicyList](c, networkingv1.SchemeGroupVersion, "networkpolicies")
}

// Request starts a request for the resource, to which the caller may add a name and a subresource.
func (r Resource[T, L]) Request(method string) *rest.Request {
	return r.client.Verb(method).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.name)
}

// Get reads one object.
func (r Resource[T, L]) Get(ctx context.Context, name string) (*T, error) {
	return decode[T](r.Request("GET").Name(name).Do(ctx))
}

// List reads the objects that options select.
func (r Resource[T, L]) List(ctx context.Context, options metav1.ListOptions) (*L, error) {
	return decode[L](r.selecting(options).Do(ctx))
}

// Watch follows the objects that options select.
func (r Resource[T, L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return r.selecting(options).Watch(ctx)
}

// Create makes an object, and returns it as the server stored it.
func (r Resource[T, L]) Create(ctx context.Context, object *T) (*T, error) {
	return decode[T](r.Request("POST").Body(object).Do(ctx))
}

// Update replaces an object, or a subresource of it such as "status".
func (r Resource[T, L]) Update(ctx context.Context, name string, object *T, subresource ...string) (*T, error) {
	return decode[T](r.Request("PUT").Name(name).SubResource(subresource...).Body(object).Do(ctx))
}

// Patch changes a part of an object, or of a subresource of it.
func (r Resource[T, L]) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, subresource ...string) (*T, error) {
	return decode[T](r.Request("PATCH").SetHeader("Content-Type", string(kind)).Name(name).SubResource(subresource...).Body(patch).Do(ctx))
}

// Delete asks for an object's removal, and does not wait for it.
func (r Resource[T, L]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return r.Request("DELETE").Name(name).Body(&options).Do(ctx).Error()
}

func (r Resource[T, L]) selecting(options metav1.ListOptions) *rest.Request {
	return r.Request("GET").SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func decode[T any](result rest.Result) (*T, error) {
	object := new(T)
	if err := result.Into(any(object).(runtime.Object)); err != nil {
		return nil, err
	}
	return object, nil
}
