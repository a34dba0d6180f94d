package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const twoClusters = `current-context: a
contexts:
  - {name: a, context: {cluster: a, namespace: agents}}
  - {name: b, context: {cluster: b}}
clusters:
  - {name: a, cluster: {server: "https://a.invalid"}}
  - {name: b, cluster: {server: "https://b.invalid"}}
`

func TestChoiceOfCluster(t *testing.T) {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", write(twoClusters))
	fromWindows := "\ufeff" + strings.NewReplacer("\n", "\r\n", "a.invalid", "c.invalid").Replace(twoClusters)
	for config, want := range map[Config]string{
		{}:                                 "https://a.invalid agents",
		{Namespace: "other"}:               "https://a.invalid other",
		{Context: "b"}:                     "https://b.invalid default",
		{Kubeconfig: write(fromWindows)}:   "https://c.invalid agents",
		{Context: "c"}:                     "context was not found",
		{Kubeconfig: write("")}:            "no Kubernetes cluster is chosen",
		{Kubeconfig: write("clusters: [")}: "cannot read the kubeconfig",
		{Kubeconfig: t.TempDir() + "/no"}:  "no such file",
	} {
		var got string
		if client, err := New(config); err != nil {
			got = err.Error()
		} else {
			got = client.REST.Host + " " + client.Namespace
		}
		if !strings.Contains(got, want) {
			t.Errorf("for %+v, got %q, want %q", config, got, want)
		}
	}
}
