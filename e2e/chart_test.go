package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// everyValue changes each of the chart's values from its default.
const everyValue = `
image: {repository: team/sandgate, tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
config:
  listen: {allowed_origins: ["https://app.example"]}
  limits: {drain_time: 1m30s, max_body_bytes: 134217728}
  templates:
    - {name: go, image: golang, spawn_check: off, kubernetes: {storage_class: fast}, env: ["A={{ b }}: #c"]}
    - {name: elsewhere, image: golang, host: "unix:///run/docker.sock"}
secrets: [tokens, forge.keys]
env: [{name: GITHUB_TOKEN, valueFrom: {secretKeyRef: {name: github, key: token}}}]
tls: {enabled: false}
ssh: {enabled: false}
service: {type: NodePort, httpPort: 80, annotations: {a: "true"}}
state: {existingClaim: kept}
networkPolicy: {from: [{ipBlock: {cidr: 192.0.2.0/24}}]}
resources: {limits: {memory: 1Gi}}
podAnnotations: {a: "1"}
podLabels: {team: a, app.kubernetes.io/name: other}
nodeSelector: {pool: none}
tolerations: [{key: pool, operator: Exists}]
affinity: {podAntiAffinity: {}}
`

// gatewayPod returns the Pod that the chart's Deployment makes, under the name gateway.
func gatewayPod(t *testing.T, namespace, values string) *corev1.Pod {
	t.Helper()
	var deployment struct {
		Spec struct{ Template *corev1.Pod }
	}
	noError(t, yaml.Unmarshal([]byte(renderChart(t, namespace, values, "--show-only", "templates/deployment.yaml")), &deployment))
	pod := deployment.Spec.Template
	pod.Name = "gateway"
	return pod
}

func chartConfigFile(t *testing.T, values string) string {
	t.Helper()
	var files corev1.ConfigMap
	noError(t, yaml.Unmarshal([]byte(renderChart(t, "agents", values, "--show-only", "templates/configmap.yaml")), &files))
	return files.Data["sandgate.yaml"]
}

func createPod(t *testing.T, n *cluster.Namespace, pod *corev1.Pod) {
	t.Helper()
	_, err := n.Client.Pods().Create(t.Context(), pod)
	noError(t, err)
}

func TestChartConfigurationLoads(t *testing.T) {
	t.Parallel()
	load := func(values string) *config.Config {
		t.Helper()
		c, err := config.Load(writeFile(t, filepath.Join(t.TempDir(), "sandgate.yaml"), chartConfigFile(t, values)))
		noError(t, err)
		return c
	}
	c := load("")
	equal(t, "the warnings", strings.Join(c.Warnings, "\n"), "")
	equal(t, "keep_jobs_on_stop", c.Limits.KeepJobsOnStop, true)
	equal(t, "whether the template makes Pods", c.Templates[0].Kubernetes != nil, true)

	c = load(readPage(t, "../docs/kubernetes.md").blocks("yml")[0])
	equal(t, "the guide's token", c.Clients[0].TokenFile, "/secrets/tokens/agent")

	c = load(everyValue)
	equal(t, "the listeners", fmt.Sprint(c.Listen.AllowPlainHTTP, c.Listen.TLSKey, c.Listen.SSH, c.Listen.AllowedOrigins), "true[https://app.example]")
	equal(t, "a large number", c.Limits.MaxBodyBytes, 134217728)
	equal(t, "a variable", c.Templates[0].Env[0], "A={{ b }}: #c")
	equal(t, "the storage class", c.Templates[0].Kubernetes.StorageClass, "fast")
	equal(t, "the cluster of a template with a host", c.Templates[1].Kubernetes, nil)
	pod := gatewayPod(t, "agents", everyValue)
	equal(t, "the time to stop", time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second, 105*time.Second)
	equal(t, "the label that marks a gateway", pod.Labels["app.kubernetes.io/name"], "sandgate")
	if sum := "checksum/config"; pod.Annotations[sum] == gatewayPod(t, "agents", "").Annotations[sum] {
		t.Error("a new configuration would not replace the Pod")
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	const mounting = "config: {templates: [{name: go, image: go, mounts: [{volume: %s, target: /m}]}]}\n"
	for values, cause := range map[string]string{
		"replicas: 2":                          "replicas",
		"tls: {enable: false}":                 "enable",
		"secrets: [../tokens]":                 "secrets",
		"state: {size: 20g}":                   "size",
		"config: {state_dir: /tmp}":            "config.state_dir is set by the chart",
		"config: {listen: {http: ':80'}}":      "config.listen.http is set by the chart",
		"config: {limits: {drain_time: soon}}": `invalid duration "soon"`,
		fmt.Sprintf(mounting, "sandgate"):      "holds the gateway's tokens",
		fmt.Sprintf(mounting, "kept") + "state: {existingClaim: kept}": "holds the gateway's tokens",
	} {
		contains(t, "the error for "+values, helmTemplate(t, "agents", values).stderr, cause)
	}
}

func TestChartIsAcceptedByTheAPIServer(t *testing.T) {
	t.Parallel()
	for name, values := range map[string]string{"defaults": "", "every value": everyValue} {
		t.Run(name, func(t *testing.T) {
			n := cluster.Shared(t, engine).Namespace(t)
			n.Apply(t, renderChart(t, n.Name, values))
			// Pod Security judges only the Pod, which the Deployment's controller would make.
			pod := gatewayPod(t, n.Name, values)
			noError(t, n.Client.Pods().Request("POST").Param("dryRun", metav1.DryRunAll).Body(pod).Do(t.Context()).Error())
		})
	}
}

func TestChartKeepsItsStateThroughAReinstall(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	helm := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), rig.Tool(t, "helm"), append(args, "--kubeconfig", n.Kubeconfig)...)
		out := finish(t, cmd)
		if out.code != 0 {
			t.Fatalf("helm %q: %s", args, out.stderr)
		}
		return out.stdout
	}
	install := func() string {
		t.Helper()
		contains(t, "the notes", helm("install", "team", chartDir), "https://sandgate-team."+n.Name+".svc:7420", "create secret tls sandgate-team-tls")
		claim, err := n.Client.Claims().Get(t.Context(), "sandgate-team")
		noError(t, err)
		equal(t, "when the claim was deleted", claim.DeletionTimestamp, nil)
		return string(claim.UID)
	}
	first := install()
	helm("uninstall", "team")
	equal(t, "the claim", install(), first)
}

func TestChartRoleIsLimited(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	account := *n
	account.Kubeconfig = underChartRole(t, n)
	for request, want := range map[string]string{
		"create pods --subresource exec":             "yes",
		"get secrets":                                "no",
		"get configmaps":                             "no",
		"patch pods":                                 "no",
		"get pods --subresource log":                 "no",
		"create serviceaccounts --subresource token": "no",
		"create rolebindings":                        "no",
		"list pods --namespace default":              "no",
	} {
		answer, _, _ := strings.Cut(strings.TrimSpace(finish(t, account.Command(t, strings.Fields("auth can-i "+request)...)).stdout), " ")
		equal(t, "whether it can "+request, answer, want)
	}
}

func TestAGatewaysPodIsNoSandbox(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	g := serve(t, setup{sandboxes: []*sandbox{onLocal(t)}, env: []string{"KUBECONFIG=" + underChartRole(t, n)}})
	gateway := gatewayPod(t, n.Name, everyValue) // No node has its pool, so none of these Pods starts.
	createPod(t, n, gateway)
	refused := func(pod, cause string) {
		t.Helper()
		entry := input{"name": pod, "kubernetes": input{"pod": pod}}
		g.request(t, "operator", http.MethodPost, "/v1/sandboxes", entry.reader(t)).ok(t)
		contains(t, "the answer for "+pod, string(g.bashAs(t, "operator", pod, "true").body), cause)
	}
	refused("gateway", "as a gateway's own Pod is")

	for name, c := range map[string]struct{ spec, container, cause string }{
		"account":   {spec: "serviceAccountName: sandgate", cause: "shares the service account sandgate"},
		"state":     {spec: "volumes: [{name: v, persistentVolumeClaim: {claimName: kept}}]", cause: "shares the claim kept"},
		"mounted":   {spec: "volumes: [{name: v, secret: {secretName: github}}]", cause: "shares the Secret github"},
		"projected": {spec: "volumes: [{name: v, projected: {sources: [{secret: {name: tokens}}]}}]", cause: "shares the Secret tokens"},
		"variables": {container: "envFrom: [{secretRef: {name: tokens}}]", cause: "shares the Secret tokens"},
		"unrelated": {spec: "volumes: [{name: v, secret: {secretName: other}}]", cause: "is not running its container"},
	} {
		pod := gateway.DeepCopy()
		pod.Name, pod.Labels, pod.Spec.ServiceAccountName, pod.Spec.Volumes = name, nil, "", nil
		container := &pod.Spec.Containers[0]
		container.Env, container.VolumeMounts = nil, nil
		noError(t, yaml.Unmarshal([]byte("{"+c.spec+"}"), &pod.Spec))
		noError(t, yaml.Unmarshal([]byte("{"+c.container+"}"), container))
		createPod(t, n, pod)
		refused(name, c.cause)
	}
}
