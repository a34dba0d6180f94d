package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sandgate/sandgate/internal/kube"
	"github.com/sandgate/sandgate/internal/rig"
)

// A Namespace belongs to one test, and enforces the restricted Pod Security level.
type Namespace struct {
	Name    string
	Cluster *Cluster
	// Client has every right.
	Client *kube.Client
	// Kubeconfig is the path of an administrator's file, whose context is in this namespace.
	Kubeconfig string
}

func core[T, L any](client *kube.Client, name string) kube.Resource[T, L] {
	return kube.ResourceOf[T, L](client, corev1.SchemeGroupVersion, name)
}

// Namespace makes a namespace. Its Pods and claims go after the test.
func (c *Cluster) Namespace(t testing.TB) *Namespace {
	t.Helper()
	namespaces := core[corev1.Namespace, corev1.NamespaceList](c.Client, "namespaces")
	created, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "sandgate-test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
	check(t, err)
	n := &Namespace{Name: created.Name, Cluster: c, Client: c.Client.In(created.Name)}
	t.Cleanup(func() {
		// The namespace controller would do this too, but with a hundred requests.
		ctx := context.Background()
		check(t, n.Client.Pods().Request("DELETE").Do(ctx).Error())
		check(t, n.Client.Claims().Request("DELETE").Do(ctx).Error())
		check(t, namespaces.Delete(ctx, n.Name, metav1.DeleteOptions{}))
	})
	n.Kubeconfig = n.writeKubeconfig(t, nil)
	await(t, func() error { // No Pod is admitted before this exists.
		_, err := n.serviceAccounts().Get(t.Context(), "default")
		return err
	})
	return n
}

func (n *Namespace) serviceAccounts() kube.Resource[corev1.ServiceAccount, corev1.ServiceAccountList] {
	return core[corev1.ServiceAccount, corev1.ServiceAccountList](n.Client, "serviceaccounts")
}

// KubeconfigFor returns the path of a kubeconfig with the rights of one of the
// namespace's service accounts. The one named "default" has none.
func (n *Namespace) KubeconfigFor(t testing.TB, serviceAccount string) string {
	t.Helper()
	body, err := n.serviceAccounts().Request("POST").Name(serviceAccount).SubResource("token").SetHeader("Content-Type", "application/json").
		Body([]byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest","spec":{"expirationSeconds":7200}}`)).DoRaw(t.Context())
	check(t, err)
	var reply struct{ Status struct{ Token string } }
	check(t, json.Unmarshal(body, &reply))
	return n.writeKubeconfig(t, &clientcmdapi.AuthInfo{Token: reply.Status.Token})
}

// writeKubeconfig keeps the administrator's credentials if user is nil.
func (n *Namespace) writeKubeconfig(t testing.TB, user *clientcmdapi.AuthInfo) string {
	t.Helper()
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: n.Cluster.kubeconfig}).Load()
	check(t, err)
	check(t, clientcmdapi.MinifyConfig(file))
	current := file.Contexts[file.CurrentContext]
	current.Namespace = n.Name
	if user != nil {
		file.AuthInfos[current.AuthInfo] = user
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(*file, path))
	return path
}

// Command returns a kubectl command line that acts in this namespace as its administrator.
func (n *Namespace) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	flags := []string{"--kubeconfig", n.Kubeconfig, "--cache-dir", filepath.Join(filepath.Dir(n.Kubeconfig), "cache")}
	return exec.Command(rig.Tool(t, "kubectl"), append(flags, args...)...)
}

// Kubectl runs kubectl, which must succeed, and returns its output, trimmed.
func (n *Namespace) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return output(t, n.Command(t, args...))
}

// Apply creates or changes the objects of a YAML manifest. A field that the API server does not know fails the test.
func (n *Namespace) Apply(t testing.TB, manifest string) {
	t.Helper()
	cmd := n.Command(t, "apply", "--server-side", "--validate=strict", "-f", "-")
	cmd.Stdin = strings.NewReader(manifest)
	output(t, cmd)
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Run starts a Pod, waits until it runs, and returns its name. Its one container, "main", sleeps
// as user 1000, who can write to /workspace. The edits may change the Pod before it is made.
func (n *Namespace) Run(t testing.TB, image rig.Image, edits ...func(*corev1.Pod)) string {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "main", Image: n.Cluster.Image(t, image), Command: []string{"sleep", "86400"},
			VolumeMounts:    []corev1.VolumeMount{{Name: "workspace", MountPath: "/workspace"}},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
		Volumes:                      []corev1.Volume{{Name: "workspace"}},
		AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(1000)), RunAsGroup: new(int64(1000)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}
	for _, edit := range edits {
		edit(pod)
	}
	pod, err := n.Client.Pods().Create(t.Context(), pod)
	check(t, err)
	await(t, func() error {
		now, err := n.Client.Pods().Get(t.Context(), pod.Name)
		if err == nil && now.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("the Pod %s is not running: %s", pod.Name, &now.Status)
		}
		return err
	})
	return pod.Name
}

// Evict ends a Pod as a node does that is short of memory: the Pod stays, in the phase Failed.
// A real cluster cannot be made to do that, so there the Pod is deleted, as by a drain.
func (n *Namespace) Evict(t testing.TB, name string) {
	t.Helper()
	if n.Cluster.node == nil {
		n.Kubectl(t, "delete", "pod", name)
		return
	}
	check(t, n.Cluster.node.evict(t.Context(), n.Name, name))
}

// Requests returns the verb and path of each request that Sandgate has
// made in the namespace, from the API server's audit log. It skips the test on a real cluster.
func (n *Namespace) Requests(t testing.TB) (requests []string) {
	t.Helper()
	n.Cluster.NeedStandIn(t)
	log, err := os.ReadFile(n.Cluster.plane.path("audit.log"))
	check(t, err)
	for line := range bytes.Lines(log) {
		var event struct{ Verb, RequestURI, UserAgent string }
		// The last line may be half written.
		if bytes.Contains(line, []byte(n.Name)) && json.Unmarshal(line, &event) == nil && !strings.HasPrefix(event.UserAgent, "kubectl") {
			requests = append(requests, event.Verb+" "+event.RequestURI)
		}
	}
	return requests
}
