package config

import (
	"path/filepath"
	"testing"
)

const onePod = "sandboxes:\n  - {name: dev, kubernetes: {pod: dev-0, container: main, namespace: agents, kubeconfig: keys/kubeconfig, context: test}}\n"

func TestPodKeys(t *testing.T) {
	dir := isolate(t)
	c, kubeconfig := mustLoad(t, dir, onePod), filepath.Join(dir, "keys/kubeconfig")
	equal(t, *c.Sandboxes[0].Kubernetes, Kubernetes{"dev-0", "main", Cluster{kubeconfig, "test", "agents"}})
	equal(t, c.CredentialFiles(), []string{kubeconfig})
}

func TestPodMistakes(t *testing.T) {
	dir := isolate(t)
	t.Setenv("KUBECONFIG", write(t, dir, "project/kubeconfig", ""))
	for text, want := range map[string]string{
		"  - {name: b, kubernetes: }":                                                         "give its pod",
		"  - {name: b, kubernetes: {namespace: a}}":                                           "pod: is required",
		"  - {name: b, kubernetes: {pod: a/b}}":                                               "not a name in Kubernetes",
		"  - {name: b, kubernetes: {pod: a, namespace: Agents}}":                              "only lower-case",
		"  - {name: b, kubernetes: {pod: a}, docker: {container: a}}":                         "keep one",
		"  - {name: b, local: {}, working_dir: keys}":                                         "contains a kubeconfig",
		"  - {name: b, local: {}, working_dir: project}\n  - {name: c, kubernetes: {pod: a}}": "contains a kubeconfig",
		"templates: [{name: t, image: a, kubernetes: {node_selector: [pool]}}]":               "not LABEL=VALUE",
		"templates: [{name: t, image: a, kubernetes: {}, host: 'unix:///a'}]":                 "keep one",
		"templates: [{name: t, image: a, gpus: -1}]":                                          "gpus: cannot be negative",
		"templates: [{name: t, image: a, warm: -1}]":                                          "warm: must be from 0",
	} {
		_, err := Load(write(t, dir, "sandgate.yaml", onePod+text))
		wantError(t, err, want)
	}
}

func TestRegisteredPodBringsNoKubeconfig(t *testing.T) {
	c := mustLoad(t, isolate(t), onePod)
	_, _, err := c.Register([]byte(`{"name":"b","kubernetes":{"pod":"b","kubeconfig":"./keys/kubeconfig"}}`))
	check(t, err)
	_, _, err = c.Register([]byte(`{"name":"b","kubernetes":{"pod":"b","kubeconfig":"other"}}`))
	wantError(t, err, "can run programs")
}

func TestPodFlag(t *testing.T) {
	t.Chdir(isolate(t))
	for flag, want := range map[string]Kubernetes{"dev-0": {Pod: "dev-0"}, "agents/dev-0": {Pod: "dev-0", Cluster: Cluster{Namespace: "agents"}}} {
		c, err := FromFlags(Flags{Pod: flag})
		check(t, err)
		equal(t, c.Sandboxes[0].Name, "dev-0")
		equal(t, *c.Sandboxes[0].Kubernetes, want)
	}
	for want, flags := range map[string]Flags{
		"cannot go with":    {Pod: "a", Docker: "c"},
		"leave out --user":  {Pod: "a", User: "u"},
		"--unconfined is":   {Pod: "a", Unconfined: true},
		"or NAMESPACE/NAME": {Pod: "a/"},
		`--pod: "A" is not`: {Pod: "A/b"},
	} {
		_, err := FromFlags(flags)
		wantError(t, err, want)
	}
}
