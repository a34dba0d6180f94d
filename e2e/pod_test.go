package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

func TestPodThatComesAndGoes(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	s := start(t, inPod(n, "dev", n.Kubeconfig))
	s.bash(t, "true").refused(t, http.StatusBadGateway, "Pod "+n.Name+"/dev", "does not exist")
	s.gateway.doctor(t, 1).has(t, "fail reachable", "does not exist")

	named := func(pod *corev1.Pod) { pod.Name = "dev" }
	n.Run(t, rig.Busybox, named)
	s.sh(t, "touch first")
	contains(t, "the status", s.gateway.cli(t, "status"), "kubernetes", "ready")
	s.gateway.doctor(t, 0).has(t, "ok reachable", "/workspace")

	live := s.stream(t, input{"command": "echo started; sleep 600"})
	live.next(t)
	n.Kubectl(t, "delete", "pod", "dev")
	_, _, last := live.rest(t)
	equal(t, "the lost command's exit code", last.ExitCode, 125)

	n.Run(t, rig.Busybox, named, func(pod *corev1.Pod) {
		main := &pod.Spec.Containers[0]
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "token", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"})
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "token"})
	})
	equal(t, "the new Pod's workspace", s.sh(t, "ls -A"), "")
	s.sh(t, "echo "+planted+" >/var/run/secrets/kubernetes.io/serviceaccount/token")
	s.gateway.doctor(t, 0).has(t, "warn service_account")
}

func TestPodNeedsOnlyTheRightsOfExec(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	s := start(t, inPod(n, n.Run(t, rig.Busybox), n.KubeconfigFor(t, "default")))
	grant := func(rules string) {
		n.Apply(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: exec}, rules: [`+rules+`]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: exec}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: exec}
subjects: [{kind: ServiceAccount, name: default}]`)
	}
	s.bash(t, "true").refused(t, http.StatusBadGateway, "cannot get resource", "needs get on pods")

	const getPods = `{apiGroups: [""], resources: [pods], verbs: [get]}`
	grant(getPods)
	eventually(t, "only exec is refused", func() bool { return strings.Contains(string(s.bash(t, "true").body), "cannot create resource") })
	grant(getPods + `, {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}`)
	eventually(t, "a command runs", func() bool { return s.bash(t, "true").status == http.StatusOK })

	// The stream is kept, and is a WebSocket, which unlike SPDY starts with a GET.
	before := n.Requests(t)
	s.sh(t, "true")
	equal(t, "the requests of a call", len(n.Requests(t)), len(before))
	contains(t, "the last request", before[len(before)-1], "get ", "/exec?")
}

func TestServePod(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	pod := n.Run(t, rig.Busybox, func(pod *corev1.Pod) { pod.Spec.Containers[0].WorkingDir = "/workspace" })
	g := newGateway(t)
	g.args = []string{"--pod", n.Name + "/" + pod}
	g.env = []string{"KUBECONFIG=" + n.Kubeconfig, "SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0"}
	g.launch(t)
	s := &sandbox{name: pod, gateway: g}
	equal(t, "the directory and the user", s.sh(t, "pwd; id -u"), "/workspace\n1000\n")
	s.bash(t, "git push origin main").denied(t, "forbid_git_push")
}

func TestRegisterPod(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	pod := n.Run(t, rig.Busybox)
	first := onLocal(t)
	first.name = "first"
	g := serve(t, setup{sandboxes: []*sandbox{first}, env: []string{"KUBECONFIG=" + n.Kubeconfig}})
	register := func(client string, kubernetes input) reply {
		entry := input{"name": "box", "working_dir": "/workspace", "kubernetes": kubernetes, "clients": []string{"agent"}}
		return g.request(t, client, "POST", "/v1/sandboxes", entry.reader(t))
	}
	register("agent", input{"pod": pod}).refused(t, http.StatusForbidden, "only an operator")
	register("operator", input{"pod": pod, "kubeconfig": n.Kubeconfig}).refused(t, http.StatusBadRequest, "can run programs")
	register("operator", input{"pod": pod, "context": "other"}).refused(t, http.StatusBadRequest, "context")
	register("operator", input{"pod": pod}).ok(t)
	s := &sandbox{name: "box", dir: "/workspace", gateway: g}
	s.sh(t, "echo kept >work")

	g.stop(t, syscall.SIGTERM)
	g.launch(t)
	equal(t, "the file after a restart", s.get(t, "work"), "kept\n")
	g.cli(t, "sandbox", "rm", "box")
	equal(t, "the file after a removal", n.Kubectl(t, "exec", pod, "--", "cat", "/workspace/work"), "kept")
}

func TestFaultCutPodStream(t *testing.T) {
	t.Parallel()
	n := cluster.Shared(t, engine).Namespace(t)
	n.Cluster.NeedStandIn(t)
	server := strings.TrimPrefix(n.Client.REST.Host, "https://")
	relay := rig.NewRelay(t, server)
	direct, err := os.ReadFile(n.Kubeconfig)
	noError(t, err)
	relayed := writeFile(t, rig.Dir(t)+"/kubeconfig", strings.ReplaceAll(string(direct), server, fmt.Sprint("127.0.0.1:", relay.Port)))
	survive(t, inPod(n, n.Run(t, rig.Tools), relayed), mishap{strike: relay.Cut, keepsRunner: true})
}
