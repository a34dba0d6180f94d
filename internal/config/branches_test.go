package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestProtectedBranchSlipsAreRefused(t *testing.T) {
	dir := isolate(t)
	text := func(entry string) string { return fmt.Sprintf("%spolicy: {protected_branches: [%q]}", oneBox, entry) }
	for cause, entries := range map[string][]string{
		"several entries":    {"main,master", "main;master", "main|master", "[main,master]", "main，master", "{a,b},c"},
		"a remote":           {"origin/main", "origin/*", "upstream/main", "remotes/origin/main"},
		"refs/heads/":        {"refs/remotes/origin/main", "refs/tags/v1", "heads/main"},
		"regular expression": {"^main$", "main$", "release/.+", `v\d`, "release/.*"},
		"quotes":             {"“main”", "‘main’", "'main'", `"main"`, "`main`", "«main»"},
		"not expanded":       {"$BRANCH", "${BRANCH}"},
		"invisible":          {"main\u200b"},
		"exception":          {"!main"},
		"no branch":          {"release/", "/main", "a//b", "a..b", "main.lock", "main.", "-main", "main~1", "a:b", "HEAD", "refs/heads/"},
	} {
		for _, entry := range entries {
			_, err := Load(write(t, dir, "c.yaml", text(entry)))
			if err == nil || !strings.Contains(err.Error(), "c.yaml:4: policy.protected_branches[0]") || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q gave %v, want an error with %q", entry, err, cause)
			}
		}
	}
	for _, entry := range []string{"main", "refs/heads/main", "refs/heads/origin/main", "release/*", "**", "{main,master}", "v[0-9].*", "v[^a]", "v1.x", "größe", "c++", "bob's", "original/x"} {
		equal(t, mustLoad(t, dir, text(entry)).Policy.ProtectedBranches, []string{entry})
	}
}
