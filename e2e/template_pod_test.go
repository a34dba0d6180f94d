package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// A podSite is a namespace in which a gateway has the chart's Role.
type podSite struct {
	*cluster.Namespace
	gatewayKubeconfig string
}

func newPodSite(t testing.TB) podSite {
	t.Helper()
	n := cluster.Shared(t, engine).Namespace(t)
	return podSite{n, underChartRole(t, n)}
}

// template returns an item of templates. kubernetes has more keys of that block.
func (n podSite) template(t testing.TB, name, kubernetes string, keys ...string) string {
	t.Helper()
	if !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "image:") }) {
		keys = append(keys, fmt.Sprintf("image: %q", n.Cluster.Image(t, rig.Busybox)))
	}
	return fmt.Sprintf("\n  - {name: %s, memory: 256m, cpus: 0.5, kubernetes: {kubeconfig: %q, namespace: %s, %s}, %s}",
		name, n.gatewayKubeconfig, n.Name, kubernetes, strings.Join(keys, ", "))
}

// withTemplates is a setup whose agent may use the template small. The operator may use the others.
func withTemplates(items ...string) setup {
	return setup{agent: []string{"templates: [small]"}, settings: []string{"templates:" + strings.Join(items, "")}}
}

// objects lists the kinds of the objects that a label selects.
func (n podSite) objects(t testing.TB, label string) (kinds string) {
	t.Helper()
	options := metav1.ListOptions{LabelSelector: label}
	pods, err := n.Client.Pods().List(t.Context(), options)
	noError(t, err)
	claims, err := n.Client.Claims().List(t.Context(), options)
	noError(t, err)
	policies, err := n.Client.NetworkPolicies().List(t.Context(), options)
	noError(t, err)
	return strings.TrimSpace(strings.Repeat("pod ", len(pods.Items)) + strings.Repeat("claim ", len(claims.Items)) + strings.Repeat("policy ", len(policies.Items)))
}

func (n podSite) podOf(t testing.TB, sandbox string) corev1.Pod {
	t.Helper()
	pods, err := n.Client.Pods().List(t.Context(), metav1.ListOptions{LabelSelector: "sandgate.sandbox=" + sandbox})
	noError(t, err)
	if len(pods.Items) != 1 {
		t.Fatalf("%s has %d Pods", sandbox, len(pods.Items))
	}
	return pods.Items[0]
}

func (n podSite) setQuota(t testing.TB, resource string, limit int) {
	t.Helper()
	n.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {%s: %d}}}", resource, limit))
	eventually(t, "the quota is in force", func() bool {
		return n.Kubectl(t, "get", "quota", "team", "-o", "jsonpath={.status.hard.*}") == fmt.Sprint(limit)
	})
}

func claimManifest(name, labels string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, labels: {%s}}, "+
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n", name, labels)
}

func (s *sandbox) awaitDown(t testing.TB) {
	t.Helper()
	eventually(t, s.name+" is down", func() bool { return strings.Contains(s.gateway.listed(t, "operator"), s.name+":down") })
}

// It is not parallel, since it restarts the API server.
func TestPodFromTemplateThroughRestarts(t *testing.T) {
	rig.Need(t, rig.OpenSSH, rig.Program("docker", "docker.io"))
	n, key, socket := newPodSite(t), rig.NewKey(t), filepath.Join(rig.Dir(t), "agent.sock")
	n.Cluster.NeedStandIn(t)
	public, err := os.ReadFile(key + ".pub")
	noError(t, err)
	c := withTemplates(n.template(t, "small", ""))
	c.listen = []string{"ssh: 127.0.0.1:0"}
	c.agent = append(c.agent, fmt.Sprintf("ssh_keys: [%q]", strings.TrimSpace(string(public))), fmt.Sprintf("docker_socket: %q", socket))
	g := serve(t, c)
	created := g.manage(t, "create", "task", "--template", "small")
	equal(t, "the output", created.stdout, "task is ready, and belongs to agent\n")
	equal(t, "the objects", n.objects(t, ""), "pod claim policy")
	s, strands := &sandbox{name: "task", dir: "/workspace", gateway: g}, wayByDocker(t, "unix://"+socket, "task", "/workspace").sdk(t)
	equal(t, "DockerSandbox", strands.execute(t, "echo one >notes && pwd"), outcome{stdout: "/workspace\n"})

	// A finalizer holds up a removal, whose watch must outlast the API server.
	g.createSmall(t, "held")
	held := n.podOf(t, "held").Name
	n.Kubectl(t, "patch", "pvc", held, "-p", `{"metadata": {"finalizers": ["sandgate.test/hold"]}}`)
	removal, removed := g.newRequest(t, "agent", "DELETE", "/v1/sandboxes/held", nil), make(chan reply, 1)
	go func() { removed <- send(removal) }()
	eventually(t, "the claim is being deleted", func() bool {
		claim, err := n.Client.Claims().Get(t.Context(), held)
		return err == nil && claim.DeletionTimestamp != nil
	})

	first := n.podOf(t, "task").UID
	n.Cluster.RestartAPIServer(t, func() {
		s.awaitDown(t)
		s.bash(t, "true").refused(t, http.StatusBadGateway, "cannot reach the cluster")
	})
	n.Kubectl(t, "patch", "pvc", held, "--type", "merge", "-p", `{"metadata": {"finalizers": null}}`)
	eventually(t, "the removal has ended", func() bool { return len(removed) > 0 })
	(<-removed).ok(t)
	equal(t, "a call after the API server's restart", strands.execute(t, "echo two >>notes"), outcome{})
	g.restart(t)
	equal(t, "a call after the gateway's restart", strands.execute(t, "echo three >>notes"), outcome{})
	equal(t, "the Pod", n.podOf(t, "task").UID, first)

	g.request(t, "agent", "POST", s.route("stop"), nil).ok(t)
	equal(t, "the objects after a stop", n.objects(t, ""), "claim policy")
	g.restart(t)
	equal(t, "the sandboxes", g.listed(t, "agent"), "task:stopped")
	var address struct{ SSH string }
	noError(t, json.Unmarshal([]byte(g.read("state/address.json")), &address))
	door, err := net.ResolveTCPAddr("tcp", address.SSH)
	noError(t, err)
	equal(t, "SshSandbox", wayBySSH(t, "task", door.Port, key, "/workspace").sdk(t).execute(t, "cat notes").stdout, "one\ntwo\nthree\n")

	equal(t, "rm", g.manage(t, "rm", "task").code, 0)
	equal(t, "the objects that are left", n.objects(t, ""), "")
}

func TestPodHasItsTemplatesKeys(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	n.Cluster.NeedStandIn(t)
	n.Apply(t, claimManifest("cache", "")+fmt.Sprintf("---\n{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, handler: runsc}", n.Name))
	g := serve(t, withTemplates(n.template(t, "small",
		fmt.Sprintf("storage_class: %s, runtime_class: %s, node_selector: [kubernetes.io/os=linux], image_pull_secrets: [registry]", cluster.StorageClass, n.Name),
		"user: '1234:567'", "env: [REGION=eu]", "shm_size: 100m", "size_limit: 2g", "gpus: 1", "network: cluster", "working_dir: /usr/share/git-core",
		"image: "+n.Cluster.Image(t, rig.Tools),
		"mounts: [{volume: cache, target: /cache, writable: true}, {volume: cache, target: /view}]")))
	s := g.createSmall(t, "Task_1.x")
	equal(t, "the objects", n.objects(t, "sandgate.template=small"), "pod claim")
	equal(t, "the user and variable", s.sh(t, "echo $(id -u):$(id -g) $REGION"), "1234:567 eu\n")
	equal(t, "the owners of the workspace and of the image's directory in it", s.sh(t, "stat -c %u . templates"), "1234\n1234\n")
	contains(t, "the status", s.sh(t, "cat /proc/self/status"), "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	contains(t, "/dev/shm", s.sh(t, "grep /dev/shm /proc/mounts"), "size=102400k")
	equal(t, "the mounts", s.sh(t, "echo shared >/cache/a && cat /view/a && ! touch /view/b 2>/dev/null"), "shared\n")
	s.sh(t, "(true & echo $! >orphan; exec sleep 0.1)")
	s.await(t, `test ! -e /proc/$(cat orphan)`)

	pod := n.podOf(t, s.name)
	spec, limits := pod.Spec, pod.Spec.Containers[0].Resources.Limits
	equal(t, "the limits", fmt.Sprint(limits.Cpu(), limits.Memory(), limits.Name("nvidia.com/gpu", "")), "500m 256Mi 1")
	equal(t, "the placement", fmt.Sprint(*spec.RuntimeClassName, spec.NodeSelector, spec.ImagePullSecrets), n.Name+"map[kubernetes.io/os:linux] [{registry}]")
	equal(t, "the volumes, among which a token would be", len(spec.Volumes), 3)
	equal(t, "service links", *spec.EnableServiceLinks, false)
	claim, err := n.Client.Claims().Get(t.Context(), pod.Name)
	noError(t, err)
	equal(t, "the claim's size", claim.Spec.Resources.Requests.Storage().String(), "2Gi")
}

func TestPodComesBackOverItsFiles(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	n.setQuota(t, "pods", 1) // Each new Pod needs the place of the one before.
	g := serve(t, withTemplates(n.template(t, "small", "")))
	s := g.createSmall(t, "task")
	s.sh(t, "echo work >notes")
	first := n.podOf(t, "task").UID
	s.sh(t, "kill -KILL 1 $(cat /proc/1/task/1/children)")
	s.await(t, "grep -q . /proc/1/task/1/children")
	equal(t, "the Pod after its idle shells were killed", n.podOf(t, "task").UID, first)
	name := n.podOf(t, "task").Name
	n.Evict(t, name)
	s.awaitDown(t)
	back := finish(t, g.command(t, "exec", "--client", "agent", "task", "-n", "--", "cat", "notes"))
	equal(t, "the file after an eviction", back.stdout, "work\n")
	contains(t, "the notice", back.stderr, "processes are gone")
	noError(t, n.Client.Pods().Delete(t.Context(), name, metav1.DeleteOptions{}))
	s.awaitDown(t)
	equal(t, "the file after a drain", s.sh(t, "cat notes"), "work\n")

	n.setQuota(t, "pods", 2)
	s.saveAs(t, "agent", "")
	equal(t, "create from a checkpoint", g.manage(t, "create", "copy", "--from", "task@latest", "--client", "agent").code, 0)
	equal(t, "the copy", (&sandbox{name: "copy", dir: s.dir, gateway: g}).sh(t, "cat notes"), "work\n")

	noError(t, os.Remove(g.state("sandboxes/copy.json")))
	g.restart(t)
	eventually(t, "the sandbox with no record is found by its labels", func() bool { return g.listed(t, "agent") == "task:ready copy:ready" })

	g.reload(t, "namespace: "+n.Name, "namespace: elsewhere")
	equal(t, "the file after the template has moved", s.sh(t, "cat notes"), "work\n")
	g.reload(t, "name: small", "name: other", "[small]", "[other]")
	equal(t, "rm with the template gone", g.manage(t, "rm", "task", "copy").code, 0)
	equal(t, "the objects that are left", n.objects(t, ""), "")
}

func TestPodsStayWhenKubectlTurnsElsewhere(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	g := serve(t, withTemplates(strings.Replace(n.template(t, "small", "", "warm: 1"), "namespace: "+n.Name+", ", "", 1)))
	g.awaitWarm(t, 1)
	s := g.createSmall(t, "task")
	s.sh(t, "echo work >notes")
	g.awaitWarm(t, 1)
	file, err := clientcmd.LoadFromFile(n.gatewayKubeconfig)
	noError(t, err)
	other := *file.Contexts[file.CurrentContext]
	other.Namespace = "elsewhere"
	file.Contexts["other"], file.CurrentContext = &other, "other"
	noError(t, clientcmd.WriteToFile(*file, n.gatewayKubeconfig))

	g.reload(t, "warm: 1", "warm: 0")
	equal(t, "the file", s.sh(t, "cat notes"), "work\n")
	equal(t, "rm", g.manage(t, "rm", "task").code, 0)
	eventually(t, "the sandbox and the pool are gone", func() bool { return n.objects(t, "") == "" })
}

func TestPodFailuresLeaveNothing(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	n.Apply(t, claimManifest("state", "app.kubernetes.io/name: sandgate")+claimManifest("workspace", "sandgate.sandbox: other")+
		`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: no-delete}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: no-delete},
  rules: [{apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [create, get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: no-delete},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: no-delete}, subjects: [{kind: ServiceAccount, name: no-delete}]}`)
	n.setQuota(t, "requests.nvidia.com/gpu", 1)
	as := func(account string) podSite { return podSite{n.Namespace, n.KubeconfigFor(t, account)} }
	mounting := func(claim string) string { return "mounts: [{volume: " + claim + ", target: /m}]" }
	g := serve(t, withTemplates(
		n.template(t, "small", "node_selector: [pool=none]"),
		n.template(t, "quota", "", "gpus: 2"),
		n.template(t, "image", "", "image: localhost/absent"),
		n.template(t, "storage", "storage_class: absent"),
		n.template(t, "runtime", "runtime_class: absent"),
		as("default").template(t, "no-role", ""),
		as("no-delete").template(t, "no-delete", ""),
		n.template(t, "no-claim", "", mounting("absent")),
		n.template(t, "state", "", mounting("state")),
		n.template(t, "workspace", "", mounting("workspace")),
	))
	abandoned := g.command(t, "sandbox", "create", "abandoned", "--template", "small")
	noError(t, abandoned.Start())
	eventually(t, "the create waits", func() bool { return n.objects(t, "sandgate.template=small") == "pod claim policy" })
	noError(t, abandoned.Process.Kill())
	_ = abandoned.Wait()
	eventually(t, "an abandoned create is undone", func() bool { return n.objects(t, "sandgate.template=small") == "" })

	for template, want := range map[string][]string{
		"small":     {"unschedulable", "didn't match Pod's node affinity/selector"},
		"quota":     {"exceeded quota: team"},
		"image":     {"cannot be pulled", "localhost/absent"},
		"storage":   {`"absent" not found`},
		"runtime":   {`RuntimeClass "absent" not found`},
		"no-role":   {"Role lacks", `cannot list resource "pods"`},
		"no-delete": {"Role lacks", `cannot delete resource "pods"`},
		"no-claim":  {`persistentvolumeclaims "absent" not found`},
		"state":     {"a gateway's state"},
		"workspace": {"the workspace of a sandbox"},
	} {
		t.Run(template, func(t *testing.T) {
			if template == "small" { // It takes longest, and mostly waits.
				t.Parallel()
			}
			out := g.manage(t, "create", template, "--template", template, "--client", "operator")
			equal(t, "the exit code", out.code, 1)
			lines := strings.Split(strings.TrimSpace(out.stderr), "\n")
			contains(t, "the error", lines[len(lines)-1], want...)
			if template == "small" {
				contains(t, "the progress", strings.Join(lines[:len(lines)-1], "\n"), want...)
			}
			equal(t, "the objects that are left", n.objects(t, "sandgate.template="+template), "")
			equal(t, "the sandboxes", g.listed(t, "operator"), "")
		})
	}
}

func TestPodsOfOthersAreLeftAlone(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	g := serve(t, withTemplates(n.template(t, "small", "")))
	s := g.createSmall(t, "task")
	name := n.podOf(t, "task").Name
	g.request(t, "agent", "POST", s.route("stop"), nil).ok(t)
	n.Run(t, rig.Busybox, func(pod *corev1.Pod) { pod.Name = name })
	s.bash(t, "true").refused(t, http.StatusBadGateway, "already exists")
	equal(t, "rm", g.manage(t, "rm", "task").code, 0)
	g.createAs(t, "agent", "task").refused(t, http.StatusConflict, "not available")
	equal(t, "the objects that are left", n.objects(t, ""), "pod")
}

func TestWarmPodsAskNothingWhileIdle(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	g := serve(t, withTemplates(n.template(t, "small", "", "warm: 1")))
	warm := n.podOf(t, g.awaitWarm(t, 1)[0]).Name
	equal(t, "create", g.manage(t, "create", "task", "--template", "small", "-e", "STAGE=test").code, 0)
	s := &sandbox{name: "task", dir: "/workspace", gateway: g}
	equal(t, "the sandbox", s.sh(t, "echo work >notes; echo $(hostname) $STAGE $SANDGATE_SANDBOX"), warm+" test task\n")
	next := g.awaitWarm(t, 1)[0]
	g.restart(t)
	equal(t, "the pool after a crash", g.awaitWarm(t, 1)[0], next)
	g.request(t, "agent", "POST", s.route("stop"), nil).ok(t)
	equal(t, "the file after a stop", s.sh(t, "cat notes"), "work\n")

	t.Run("idle", func(t *testing.T) {
		before := len(n.Requests(t))
		s.sh(t, "true")
		time.Sleep(2 * time.Second)
		equal(t, "the requests", strings.Join(n.Requests(t)[before:], "\n"), "")
	})

	equal(t, "rm", g.manage(t, "rm", "task").code, 0)
	g.reload(t, "warm: 1", "warm: 0")
	eventually(t, "the pool is gone", func() bool { return n.objects(t, "") == "" })
}

// A web server on the Pod's own loopback plays the API server.
func TestDoctorChecksTheNetworkPolicy(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	g := serve(t, withTemplates(n.template(t, "small", "", "env: [KUBERNETES_SERVICE_HOST=, KUBERNETES_SERVICE_PORT=8080]")))
	s := g.createSmall(t, "task")
	g.doctor(t, 0).has(t, "warn network_policy", "cannot be seen")
	g.reload(t, "HOST=,", "HOST=127.0.0.1,")
	s.sh(t, "true")
	g.doctor(t, 0).has(t, "ok network_policy", "seen to be enforced")
	s.sh(t, "httpd -p 127.0.0.1:8080")
	g.doctor(t, 1).has(t, "fail network_policy", "not enforced")

	noError(t, n.Client.NetworkPolicies().Delete(t.Context(), n.podOf(t, "task").Name, metav1.DeleteOptions{}))
	g.doctor(t, 1).has(t, "fail network_policy", "no NetworkPolicy")
	g.request(t, "agent", "POST", s.route("stop"), nil).ok(t)
	s.sh(t, "true")
	g.doctor(t, 0).has(t, "ok network_policy")
	n.Apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {}, policyTypes: [Egress], egress: [{}]}}")
	g.doctor(t, 1).has(t, "fail network_policy", "open allows traffic")
}
