package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/docker/docker/client"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sandgate/sandgate/internal/kube"
	"github.com/sandgate/sandgate/internal/rig"
)

// NodeName is the name of the stand-in node, and its label kubernetes.io/hostname. It claims
// to have 256 CPUs, 1 TiB of memory and 8 GPUs. A Pod that asks for a GPU gets no device.
const NodeName = "stand-in"

// A node does a kubelet's work for every node of the cluster.
type node struct {
	plane  *controlPlane
	docker *client.Client
	port   int32 // where exec is served

	mu      sync.Mutex
	workers map[string]*worker // by namespace/name
}

func startNode(ctx context.Context, plane *controlPlane, engine *rig.Docker) (*node, error) {
	docker, err := client.NewClientWithOpts(client.WithHost(engine.Host), client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, err
	}
	n := &node{plane: plane, docker: docker, workers: map[string]*worker{}}
	if err := n.serve(); err != nil {
		return nil, err
	}
	if err := startStorage(ctx, plane); err != nil {
		return nil, err
	}
	go follow(ctx, plane.client.Pods(), func(pod *corev1.Pod, gone bool) { n.sync(ctx, pod, gone) })
	return n, n.register(ctx, NodeName, func(*corev1.Node) {})
}

func (n *node) register(ctx context.Context, name string, edit func(*corev1.Node)) error {
	capacity := corev1.ResourceList{
		"cpu": resource.MustParse("256"), "memory": resource.MustParse("1Ti"), "ephemeral-storage": resource.MustParse("1Ti"),
		"pods": resource.MustParse("110"), "nvidia.com/gpu": resource.MustParse("8"),
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: n.port}},
		},
	}
	edit(object)
	_, err := core[corev1.Node, corev1.NodeList](n.plane.client, "nodes").Create(ctx, object)
	return err
}

// follow calls changed for each object that exists and for each change, until ctx ends.
// After an interruption it starts again with all that exist.
func follow[T, L any](ctx context.Context, objects kube.Resource[T, L], changed func(object *T, gone bool)) {
	_ = retry(ctx, func() error {
		changes, err := objects.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			return err
		}
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if object, ok := any(change.Object).(*T); ok {
				changed(object, change.Type == watch.Deleted)
			}
		}
		return context.Canceled
	})
}

// sync starts a worker for a Pod that is new on a node, and stops that of a Pod that is to go.
func (n *node) sync(ctx context.Context, pod *corev1.Pod, gone bool) {
	if pod.Spec.NodeName == "" {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	key := pod.Namespace + "/" + pod.Name
	w := n.workers[key]
	if w == nil || w.uid != pod.UID {
		if w != nil {
			w.stop()
		}
		w = n.startWorker(ctx, pod)
		n.workers[key] = w
	}
	if gone || pod.DeletionTimestamp != nil {
		w.stop()
	}
	if gone {
		delete(n.workers, key)
	}
}

func (n *node) worker(namespace, name string) (*worker, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.workers[namespace+"/"+name]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("pod %s/%s does not exist", namespace, name)
}

func (n *node) evict(ctx context.Context, namespace, name string) error {
	w, err := n.worker(namespace, name)
	if err != nil {
		return err
	}
	w.kill()
	<-w.ended
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pod.Status.Phase, w.pod.Status.Reason, w.pod.Status.Message = corev1.PodFailed, "Evicted", "The node was low on resource: memory."
	for i := range w.pod.Status.ContainerStatuses {
		setState(&w.pod.Status.ContainerStatuses[i], corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Error"}})
	}
	w.report(ctx)
	return nil
}

// report publishes the Pod's status.
func (w *worker) report(ctx context.Context) {
	ready := corev1.ConditionFalse
	if w.pod.Status.Phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	w.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: ready}}
	patch, _ := json.Marshal(corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: w.uid}, Status: w.pod.Status}) // A Pod always marshals.
	persist(ctx, func() error {
		_, err := w.api.Pods().Patch(ctx, w.pod.Name, types.MergePatchType, patch, "status")
		return err
	})
}

// persist repeats a request until the API server has carried it out, or has said that it is too late.
func persist(ctx context.Context, request func() error) {
	_ = retry(ctx, func() error {
		err := request()
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return err
	})
}
