package config

import (
	"strings"
	"testing"
)

func TestEmptyValuesLoosenNothing(t *testing.T) {
	dir := isolate(t)
	for text, key := range map[string]string{
		`sandboxes: [{name: a, docker: {container: c, user: ""}}]`:                      "docker.user",
		`sandboxes: [{name: a, working_dir: /w, ssh: {host: h, known_hosts_file: ""}}]`: "ssh.known_hosts_file",
		oneBox + "    max_timeout:":                        "max_timeout",
		"templates: [{name: a, image: b, user: null}]":     "user",
		`templates: [{name: a, image: b, size_limit: ""}]`: "size_limit",
	} {
		_, err := Load(write(t, dir, "c.yaml", text))
		wantError(t, err, key+": is empty")
	}
	for text, key := range map[string]string{
		oneBox + "    writable: []":                 "writable",
		oneBox + "    writable:":                    "writable",
		oneBox + "policy: {protected_branches: []}": "protected_branches",
		oneBox + "clients: []":                      "clients",
	} {
		if warnings := strings.Join(mustLoad(t, dir, text).Warnings, "\n"); !strings.Contains(warnings, key+": is empty") {
			t.Errorf("%q warns %q", text, warnings)
		}
	}
}
