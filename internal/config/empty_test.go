package config

import (
	"strings"
	"testing"
)

func TestEmptyValuesAreNeverSilent(t *testing.T) {
	dir := isolate(t)
	for text, key := range map[string]string{
		`sandboxes: [{name: a, docker: {container: c, user: ""}}]`:                      "docker.user",
		`sandboxes: [{name: a, working_dir: /w, ssh: {host: h, known_hosts_file: ""}}]`: "ssh.known_hosts_file",
		oneBox + "    max_timeout:":                        "max_timeout",
		"templates: [{name: a, image: b, user: null}]":     "user",
		`templates: [{name: a, image: b, size_limit: ""}]`: "size_limit",
		oneBox + "    writable: []":                        "writable",
		oneBox + "    writable:":                           "writable",
		oneBox + "policy: {protected_branches: []}":        "protected_branches",
		oneBox + "clients: []":                             "clients",
	} {
		if warnings := strings.Join(mustLoad(t, dir, text).Warnings, "\n"); !strings.Contains(warnings, key+": is empty") {
			t.Errorf("%q warns %q", text, warnings)
		}
	}
}
