package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/rig/cluster"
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

// underChartRole installs the chart's service account and Role, and returns the path of a kubeconfig for them.
func underChartRole(t testing.TB, n *cluster.Namespace) string {
	t.Helper()
	n.Apply(t, renderChart(t, n.Name, "", "--show-only", "templates/rbac.yaml"))
	account := *n
	account.Kubeconfig = n.KubeconfigFor(t, "sandgate")
	eventually(t, "the Role is in force", func() bool { return finish(t, account.Command(t, "auth", "can-i", "create", "pods")).code == 0 })
	return account.Kubeconfig
}
