package config

import "testing"

func TestMergeSettings(t *testing.T) {
	dir := isolate(t)
	with := func(keys string) string {
		return oneTemplate + "forges: [{url: 'https://git.example', token_env: T, repositories: [a/b], templates: ['*'], " + keys + "}]"
	}
	f := mustLoad(t, dir, with("kind: gitea, merge: {checks: [test], reviewers: ['@lead'], protected_paths: []}")).Forges[0]
	equal(t, f.APIURL, "https://git.example/api/v1")
	equal(t, f.Merge, &Merge{
		Checks: []string{"test"}, Reviewers: []string{"lead"}, Approvals: new(1), Method: "merge",
		ProtectedPaths: []string{".github/workflows", ".gitea/workflows", ".forgejo/workflows"},
	})
	f = mustLoad(t, dir, with("merge: {checks: [test], approvals: 0, protected_paths: [/deploy/]}")).Forges[0]
	equal(t, f.Merge, &Merge{Checks: []string{"test"}, Approvals: new(0), Method: "merge", ProtectedPaths: []string{"deploy"}})

	for keys, want := range map[string]string{
		"kind: svn": "not one of github, gitea, gitlab",
		"kind: gitlab, merge: {checks: [a], reviewers: [b]}":           "merging is not supported on GitLab",
		"merge: {reviewers: [b]}":                                      "name each check",
		"merge: {checks: [a], reviewers: [b, B], approvals: 2}":        "needs 2, and 1 are listed",
		"merge: {checks: [a], reviewers: [acme/team]}":                 "teams and globs",
		"merge: {checks: [a], approvals: -1}":                          "negative",
		"merge: {checks: [a], reviewers: [b], protected_paths: ['[']}": "not a path",
	} {
		_, err := Load(write(t, dir, "bad.yaml", with(keys)))
		wantError(t, err, want)
	}
}

func TestMergeFlags(t *testing.T) {
	isolate(t)
	c, err := FromFlags(Flags{Docker: "box", Repos: []string{"a/b"}, Checks: []string{"test"}, Reviewers: []string{"lead"}})
	check(t, err)
	equal(t, c.Forges[0].Merge.Reviewers, []string{"lead"})
	_, err = FromFlags(Flags{Docker: "box", Repos: []string{"a/b"}, Checks: []string{"test"}})
	wantError(t, err, "--reviewer")
	_, err = FromFlags(Flags{Docker: "box", Checks: []string{"test"}})
	wantError(t, err, "need --repo")
}
