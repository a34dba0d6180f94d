package e2e

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
)

// inPodScript shows a command the service account in $1 where a kubelet would put it, and no other process sees it.
const inPodScript = `set -e
mount -t tmpfs tmpfs /var/run
mkdir -p /var/run/secrets/kubernetes.io
ln -s "$1" /var/run/secrets/kubernetes.io/serviceaccount
shift
exec "$@"`

// mountFile writes a file as a kubelet does: as a link into a directory that is replaced at each change.
func mountFile(t *testing.T, path, text string) {
	t.Helper()
	if old, err := os.Readlink(path); err == nil {
		noError(t, errors.Join(os.Remove(path), os.RemoveAll(filepath.Dir(old))))
	}
	noError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	version, err := os.MkdirTemp(filepath.Dir(path), "..")
	noError(t, err)
	noError(t, os.Symlink(writeFile(t, filepath.Join(version, filepath.Base(path)), text), path))
}

// serveAsPod starts a gateway with the arguments, files and service account of the chart's Pod.
// files are those of its ConfigMap and Secrets, by their paths. It listens on loopback.
func serveAsPod(t *testing.T, pod *corev1.Pod, kubeconfig, namespace string, files map[string]string) *gateway {
	t.Helper()
	g, container := newGateway(t), pod.Spec.Containers[0]
	var moves []string
	for _, mount := range container.VolumeMounts {
		moves = append(moves, " "+mount.MountPath+"/", " "+g.dir+mount.MountPath+"/")
	}
	move := strings.NewReplacer(moves...).Replace
	for path, text := range files {
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == filepath.Dir(path) }) {
			t.Fatalf("the Pod mounts nothing for %s", path)
		}
		mountFile(t, g.dir+path, move(text))
	}
	access, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	noError(t, err)
	noError(t, rest.LoadTLSFiles(access))
	account := rig.Dir(t)
	for name, text := range map[string]string{"token": access.BearerToken, "ca.crt": string(access.CAData), "namespace": namespace} {
		writeFile(t, filepath.Join(account, name), text)
	}
	server, err := url.Parse(access.Host)
	noError(t, err)
	g.args = strings.Fields(move(strings.Join(container.Args[1:], " ")))
	g.config = g.args[1]
	g.env = []string{
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + cmp.Or(server.Port(), "443"),
		"SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0", "SANDGATE_LISTEN_SSH=127.0.0.1:0",
	}
	g.adjust = func(cmd *exec.Cmd) {
		cmd.Args = append([]string{"unshare", "--mount", "sh", "-c", inPodScript, "sh", account}, cmd.Args...)
		cmd.Path, cmd.Err = exec.LookPath("unshare")
	}
	g.spawn(t)
	return g
}

func TestChartGatewayServesFromItsPod(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Root)
	n, keys := cluster.Shared(t, engine).Namespace(t), rig.Dir(t)
	trusted := renewCertificate(t, keys)
	values := `
secrets: [tokens]
config:
  clients: [{name: agent, token_file: /secrets/tokens/agent, templates: [small]}, {name: operator, operator: true}]
  templates:
    - {name: small, image: IMAGE, memory: 256m, cpus: 0.5}
    - {name: prying, image: IMAGE, mounts: [{volume: other-gateway, target: /state}]}`
	values = strings.ReplaceAll(values, "IMAGE", n.Cluster.Image(t, rig.Busybox))
	pod := gatewayPod(t, n.Name, values)
	g := serveAsPod(t, pod, underChartRole(t, n), n.Name, map[string]string{
		"/etc/sandgate/sandgate.yaml": chartConfigFile(t, values),
		"/secrets/tokens/agent":       "the-token-that-the-secret-holds-for-the-agent",
		"/tls/tls.crt":                readPage(t, keys+"/cert.pem").text,
		"/tls/tls.key":                readPage(t, keys+"/key.pem").text,
	})

	kubelet := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
	c := pod.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		request := g.newRequest(t, "", http.MethodGet, probe.HTTPGet.Path, nil)
		request.URL.Scheme, request.Host = strings.ToLower(string(probe.HTTPGet.Scheme)), net.JoinHostPort("192.0.2.7", "7420") // A probe names the Pod's address.
		sendBy(kubelet, request).ok(t)
	}

	renewCertificate(t, keys) // The commands below trust only the certificate that is in the file.
	mountFile(t, g.dir+"/tls/tls.crt", readPage(t, keys+"/cert.pem").text)
	mountFile(t, g.dir+"/tls/tls.key", readPage(t, keys+"/key.pem").text)
	noError(t, g.cmd.Process.Signal(syscall.SIGHUP))
	eventually(t, "it has reloaded", func() bool { return strings.Contains(g.log(), `"msg":"configuration reloaded"`) })

	created := g.manage(t, "create", "task", "--template", "small")
	if created.code != 0 {
		t.Fatalf("create gave %+v", created)
	}
	equal(t, "the sandbox's user", g.cli(t, "exec", "task", "--", "id", "-u"), "1000\n")
	contains(t, "the namespace's Pods", n.Kubectl(t, "get", "pods", "-l", "sandgate.template=small"), "task")
	equal(t, "the exit code of rm", g.manage(t, "rm", "task").code, 0)
	lacks(t, "the Pod's log", g.printed()+g.log(), "the-token-that")

	claim := renderChart(t, n.Name, "", "--show-only", "templates/claim.yaml")
	n.Apply(t, strings.Replace(claim, "\n  name: sandgate\n", "\n  name: other-gateway\n", 1))
	contains(t, "the error", g.manage(t, "create", "spy", "--template", "prying").stderr, "holds a gateway's state")
}
