package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandgate/sandgate/internal/config"
)

const (
	containerName = "sandbox"
	// workspaceName names the claim's volume, and the directory in it that is the workspace.
	workspaceName = "workspace"
	// claimPath is where the init container sees the whole claim.
	claimPath = "/.sandgate-claim"

	defaultClaimSize config.Size = "10g"

	gpuResource = "nvidia.com/gpu"
)

// prepareScript makes the workspace on first use, with what the image has at that path. The claim's
// top directory would not do: it belongs to root, and may hold a lost+found that stops `git clone`.
const prepareScript = `set -e
cd "$1"
[ ! -d workspace ] || exit 0
[ ! -d new ] || rm -rf new
mkdir new
if [ -d "$2" ] && [ -r "$2" ]; then cp -RPp "$2/." new; chmod u+rwx new; fi
mv new workspace`

// idleScript is the container's first process, and needs nothing but sh. It waits for a child that
// has suspended itself, and meanwhile reaps orphans. An agent's `pkill sh` does not end it.
// In a container's command, Kubernetes would turn $$ into $.
const idleScript = `trap '' HUP INT TERM
while :; do sh -c 'kill -STOP ${$}'; done`

func quantity(size config.Size) *resource.Quantity {
	return resource.NewQuantity(size.Bytes(), resource.BinarySI)
}

func (p *Provisioner) newClaim(name, owner string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.metadata(name)}
	claim.Annotations[annotationOwner] = owner
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *quantity(cmp.Or(p.template.SizeLimit, defaultClaimSize))}
	if class := p.template.Kubernetes.StorageClass; class != "" {
		claim.Spec.StorageClassName = &class
	}
	return claim
}

// newPolicy returns a NetworkPolicy that allows no traffic to or from a sandbox, and goes when its claim does.
func (p *Provisioner) newPolicy(name string, claim *corev1.PersistentVolumeClaim) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: p.metadata(name)}
	policy.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: claim.UID}}
	policy.Spec.PodSelector.MatchLabels = map[string]string{labelGateway: p.gatewayID, labelTemplate: labelValue(p.template.Name), labelSandbox: labelValue(name)}
	policy.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}
	return policy
}

// newPod returns a Pod that meets the restricted Pod Security level.
func (p *Provisioner) newPod(name string) (*corev1.Pod, error) {
	t := p.template
	uid, gid, err := t.PodUser()
	if err != nil {
		return nil, fmt.Errorf("user: %w", err)
	}
	main := corev1.Container{
		Name: containerName, Image: t.Image, ImagePullPolicy: corev1.PullIfNotPresent, Resources: p.resources(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	prepare := main
	prepare.Name, prepare.Command = "prepare", []string{"sh", "-c", prepareScript, "sandgate-prepare", claimPath, strings.ReplaceAll(t.WorkingDir, "$", "$$")}
	prepare.VolumeMounts = []corev1.VolumeMount{{Name: workspaceName, MountPath: claimPath}}
	main.Command, main.WorkingDir = []string{"sh", "-c", idleScript, "sandgate-idle"}, t.WorkingDir
	volumes, mounts := p.volumes(name)
	main.VolumeMounts = mounts

	pod := &corev1.Pod{ObjectMeta: p.metadata(name), Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{prepare}, Containers: []corev1.Container{main}, Volumes: volumes,
		// The gateway replaces a Pod that has ended. With no grace at all, it would be forgotten while it still ran.
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), NodeSelector: map[string]string{},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: &uid, RunAsGroup: &gid, FSGroup: &gid, FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}
	if class := t.Kubernetes.RuntimeClass; class != "" {
		pod.Spec.RuntimeClassName = &class
	}
	for _, entry := range t.Kubernetes.NodeSelector {
		key, value, _ := strings.Cut(entry, "=")
		pod.Spec.NodeSelector[key] = value
	}
	for _, secret := range t.Kubernetes.ImagePullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if t.GPUs > 0 {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: gpuResource, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	}
	return pod, nil
}

func (p *Provisioner) resources() corev1.ResourceRequirements {
	limits := corev1.ResourceList{
		corev1.ResourceMemory: *quantity(p.template.Memory),
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(p.template.CPUs*1000+0.5), resource.DecimalSI),
	}
	if p.template.GPUs > 0 {
		limits[gpuResource] = *resource.NewQuantity(int64(p.template.GPUs), resource.DecimalSI)
	}
	return corev1.ResourceRequirements{Limits: limits, Requests: limits}
}

func (p *Provisioner) volumes(name string) ([]corev1.Volume, []corev1.VolumeMount) {
	t := p.template
	fromClaim := func(volume, claim string, readOnly bool) corev1.Volume {
		return corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim, ReadOnly: readOnly},
		}}
	}
	volumes := []corev1.Volume{fromClaim(workspaceName, p.objectName(name), false)}
	mounts := []corev1.VolumeMount{{Name: workspaceName, MountPath: t.WorkingDir, SubPath: workspaceName}}
	for i, m := range t.Mounts {
		// A Pod that lists one claim as two volumes never starts.
		first := slices.IndexFunc(t.Mounts, func(other config.Mount) bool { return other.Volume == m.Volume })
		volume := fmt.Sprint("shared-", first)
		if first == i {
			writable := slices.ContainsFunc(t.Mounts, func(other config.Mount) bool { return other.Volume == m.Volume && other.Writable })
			volumes = append(volumes, fromClaim(volume, m.Volume, !writable))
		}
		mounts = append(mounts, corev1.VolumeMount{Name: volume, MountPath: m.Target, ReadOnly: !m.Writable})
	}
	if t.ShmSize != "" {
		volumes = append(volumes, corev1.Volume{Name: "shm", VolumeSource: corev1.VolumeSource{
			EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: quantity(t.ShmSize)},
		}})
		mounts = append(mounts, corev1.VolumeMount{Name: "shm", MountPath: "/dev/shm"})
	}
	return volumes, mounts
}
