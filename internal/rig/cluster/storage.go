package cluster

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// StorageClass is the stand-in's default and only class. Its volumes are directories, whose size is not enforced.
const StorageClass = "standard"

const (
	storageDriver    = "sandgate.test"
	storageClassJSON = `{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "` + storageDriver + `",
	"metadata": {"name": "` + StorageClass + `", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}`
)

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func (p *controlPlane) volumeDir(name string) string { return p.path("volumes/" + name) }

// startStorage does a storage driver's work: it makes a volume for each claim, and deletes it after the claim.
func startStorage(ctx context.Context, plane *controlPlane) error {
	volumes := core[corev1.PersistentVolume, corev1.PersistentVolumeList](plane.client, "persistentvolumes")
	go follow(ctx, plane.client.Claims(), func(claim *corev1.PersistentVolumeClaim, gone bool) {
		if class := claim.Spec.StorageClassName; gone || claim.Spec.VolumeName != "" || class == nil || *class != StorageClass {
			return
		}
		persist(ctx, func() error {
			_, err := volumes.Create(ctx, newVolume(claim))
			return err
		})
	})
	go follow(ctx, volumes, func(volume *corev1.PersistentVolume, _ bool) {
		if volume.Status.Phase == corev1.VolumeReleased && volume.DeletionTimestamp == nil {
			_ = os.RemoveAll(plane.volumeDir(volume.Name))
			persist(ctx, func() error { return volumes.Delete(ctx, volume.Name, metav1.DeleteOptions{}) })
		}
	})
	_, err := plane.client.Group(schema.GroupVersion{Group: "storage.k8s.io", Version: "v1"}).Post().Resource("storageclasses").
		SetHeader("Content-Type", "application/json").Body([]byte(storageClassJSON)).DoRaw(ctx)
	return err
}

func newVolume(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := volumeName(claim)
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: StorageClass, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
		ClaimRef:               &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: storageDriver, VolumeHandle: name}},
	}}
}
