package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAskAndNotifyAreChecked(t *testing.T) {
	for text, want := range map[string]string{
		"policy: {ask: [forbid_git_push, forbid_git_push_main]}":         "",
		"policy: {ask: [forbid_git_psuh]}":                               "forbid_git_push",
		"policy: {ask: [permit_work]}":                                   `forbid rule "permit_work"`,
		"policy: {ask: [default_deny]}":                                  `forbid rule "default_deny"`,
		"policy: {ask: [git_push_option]}":                               `forbid rule "git_push_option"`,
		"templates: [{name: t, image: i, policy: {ask: [x]}}]":           "templates[0].policy.ask[0]",
		"notify: [{url_env: NOT_SET_HERE, format: slack}]":               "",
		"notify: [{format: slack}]":                                      "one of url and url_env",
		"notify: [{url: hooks.example/s3cret}]":                          "notify[0].url",
		"notify: [{url_env: 'https://hooks.example/s3cret'}]":            "name of a variable",
		"notify: [{url: 'https://h.example', secret_env: whsec_s3cret}]": "name of a variable",
		"notify: [{url: 'https://h.example', format: xml}]":              "slack",
	} {
		file := filepath.Join(t.TempDir(), "c.yaml")
		if err := os.WriteFile(file, []byte("sandboxes: [{name: box, docker: {container: c}}]\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(file)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if c, err := FromFlags(Flags{Docker: "c", Ask: []string{"forbid_git_push_main"}}); err != nil || !strings.Contains(strings.Join(c.Warnings, "\n"), "no review") {
		t.Errorf("asking for a push to main must load with a warning: got %v", err)
	}
	if _, err := FromFlags(Flags{Docker: "c", Ask: []string{"nothing"}}); err == nil || !strings.Contains(err.Error(), "--ask") {
		t.Errorf("an unknown rule in --ask: got %v", err)
	}
}
