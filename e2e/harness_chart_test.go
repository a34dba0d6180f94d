package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sandgate/sandgate/internal/rig"
)

const chartDir = "../packaging/helm/sandgate"

// helmTemplate renders the chart as the release sandgate. values is YAML.
func helmTemplate(t testing.TB, namespace, values string, flags ...string) outcome {
	t.Helper()
	dir := rig.Dir(t)
	args := []string{"template", "sandgate", chartDir, "--namespace", namespace, "--values", writeFile(t, filepath.Join(dir, "values.yaml"), values)}
	cmd := exec.CommandContext(t.Context(), rig.Tool(t, "helm"), append(args, flags...)...)
	cmd.Env = []string{"HOME=" + dir}
	return finish(t, cmd)
}

// renderChart is helmTemplate for values that must be accepted.
func renderChart(t testing.TB, namespace, values string, flags ...string) string {
	t.Helper()
	out := helmTemplate(t, namespace, values, flags...)
	if out.code != 0 {
		t.Fatalf("helm template: %s", out.stderr)
	}
	return out.stdout
}

// A kubectlUser runs kubectl with one kubeconfig, in one namespace.
type kubectlUser struct{ kubeconfig, namespace string }

func (k kubectlUser) try(t testing.TB, stdin string, args ...string) outcome {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Tool(t, "kubectl"), append([]string{"--kubeconfig", k.kubeconfig, "--namespace", k.namespace}, args...)...)
	cmd.Stdin, cmd.Dir = strings.NewReader(stdin), filepath.Dir(k.kubeconfig)
	cmd.Env = append(cmd.Environ(), "KUBECACHEDIR="+rig.Dir(t))
	return finish(t, cmd)
}

// run is try for a command that must succeed. It returns the output, trimmed.
func (k kubectlUser) run(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	out := k.try(t, stdin, args...)
	if out.code != 0 {
		t.Fatalf("kubectl %q: %s", args, out.stderr)
	}
	return strings.TrimSpace(out.stdout)
}

// underChartRole installs the chart's service account and Role in a namespace, and returns the
// path of a kubeconfig for them. admin is that of a kubeconfig which may do so.
func underChartRole(t testing.TB, admin, namespace string) string {
	t.Helper()
	k := kubectlUser{admin, namespace}
	k.run(t, renderChart(t, namespace, "", "--show-only", "templates/rbac.yaml"), "apply", "--validate=false", "-f", "-")
	config, err := clientcmd.LoadFromFile(admin)
	noError(t, err)
	noError(t, clientcmdapi.MinifyConfig(config))
	noError(t, clientcmdapi.FlattenConfig(config))
	context := config.Contexts[config.CurrentContext]
	context.Namespace, context.AuthInfo = namespace, "sandgate"
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{"sandgate": {Token: k.run(t, "", "create", "token", "sandgate")}}
	k.kubeconfig = filepath.Join(rig.Dir(t), "kubeconfig")
	noError(t, clientcmd.WriteToFile(*config, k.kubeconfig))
	eventually(t, "the Role is in force", func() bool { return k.try(t, "", "auth", "can-i", "create", "pods").code == 0 })
	return k.kubeconfig
}
