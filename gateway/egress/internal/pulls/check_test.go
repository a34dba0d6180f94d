package pulls

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/gateway/egress/internal/forge"
	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func reviewBy(name, state string) wire.PullReview {
	return wire.PullReview{Reviewer: name, State: state, Commit: "new", Time: noon.Add(time.Minute)}
}

// green returns facts on which every gate passes.
func green() facts {
	return facts{
		rules: &config.Merge{
			Checks: []string{"test"}, Reviewers: []string{"Maintainer", "second", "author", "gateway"}, Approvals: new(1),
			ProtectedPaths: []string{".github/workflows", "**/*.tf"},
		},
		pr:      pullRequest{Number: 1, Author: "author", State: stateOpen, Mergeable: wire.GatePassed, Branch: "topic", Base: "main", Head: "new"},
		account: "gateway", pushed: "new", pushedAt: noon.Add(300 * time.Millisecond),
		checks:  []wire.PullCheck{{Name: "test", State: wire.GatePassed}, {Name: "optional", State: wire.GateFailed}},
		reviews: []wire.PullReview{reviewBy("maintainer", wire.ReviewApproved)},
		files:   []string{"main.go", ".github/workflows.md"},
	}
}

func TestCheck(t *testing.T) {
	then := func(name, state string) func(*facts) {
		return func(f *facts) { f.reviews = append(f.reviews, reviewBy(name, state)) }
	}
	only := func(name string) func(*facts) { return func(f *facts) { f.reviews[0].Reviewer = name } }
	changes := func(path string) func(*facts) { return func(f *facts) { f.files = append(f.files, path) } }
	for name, test := range map[string]struct {
		change       func(*facts)
		gate, detail string // the one gate that has not passed, with its state
	}{
		"green":               {change: func(*facts) {}},
		"no merge block":      {func(f *facts) { f.rules = nil }, "settings failed", "no merge block"},
		"closed":              {func(f *facts) { f.pr.State = stateClosed }, "state failed", "closed"},
		"draft":               {func(f *facts) { f.pr.Draft = true }, "state failed", "draft"},
		"fork":                {func(f *facts) { f.pr.Fork = true }, "head failed", "fork"},
		"not pushed":          {func(f *facts) { f.pushed = "" }, "head failed", "has not pushed"},
		"pushed by another":   {func(f *facts) { f.pushed = "old" }, "head failed", "last pushed old"},
		"conflict":            {func(f *facts) { f.pr.Mergeable = wire.GateFailed }, "conflicts failed", "conflicts"},
		"conflicts not known": {func(f *facts) { f.pr.Mergeable = "" }, "conflicts pending", "still looking"},

		"no checks":        {func(f *facts) { f.checks = nil }, "checks pending", "test has not reported"},
		"none named":       {func(f *facts) { f.rules.Checks = nil }, "checks failed", "no check is named"},
		"running":          {func(f *facts) { f.checks[0].State = wire.GatePending }, "checks pending", "not finished"},
		"unknown result":   {func(f *facts) { f.checks[0].State, f.checks[0].Result = "", "neutral" }, "checks failed", "neutral"},
		"one name for two": {func(f *facts) { f.checks[1].Name = "test" }, "checks failed", "test ended"},

		"no review":            {func(f *facts) { f.reviews = nil }, "reviews pending", "0 of the 1"},
		"none needed":          {change: func(f *facts) { f.reviews, f.rules.Approvals = nil, new(0) }},
		"unlisted":             {only("visitor"), "reviews pending", "not a listed reviewer"},
		"by the author":        {only("Author"), "reviews pending", "author"},
		"by the gateway":       {only("gateway"), "reviews pending", "own account"},
		"account unknown":      {func(f *facts) { f.account = "" }, "reviews pending", "does not name"},
		"another commit":       {func(f *facts) { f.reviews[0].Commit = "old" }, "reviews pending", "another commit"},
		"before the push":      {func(f *facts) { f.reviews[0].Time = noon.Add(-time.Second) }, "reviews pending", "older than"},
		"in the push's second": {change: func(f *facts) { f.reviews[0].Time = noon }},
		"no time":              {func(f *facts) { f.reviews[0].Time = time.Time{} }, "reviews pending", "older than"},
		"base changed before":  {change: func(f *facts) { f.baseChangedAt = noon }},
		"base changed after":   {func(f *facts) { f.baseChangedAt = f.reviews[0].Time }, "reviews pending", "base was changed"},
		"then a comment":       {change: then("maintainer", wire.ReviewCommented)},
		"then dismissed":       {then("maintainer", wire.ReviewDismissed), "reviews pending", "dismissed"},
		"then an objection":    {then("maintainer", wire.ReviewChanges), "reviews failed", "asks for changes"},
		"another objects":      {then("second", wire.ReviewChanges), "reviews failed", "second asks"},
		"unlisted objects":     {change: then("visitor", wire.ReviewChanges)},
		"an earlier objection": {func(f *facts) { then("second", wire.ReviewChanges)(f); f.reviews[1].Commit = "old" }, "reviews pending", "second asks"},
		"one approves twice":   {func(f *facts) { then("MAINTAINER", wire.ReviewApproved)(f); f.rules.Approvals = new(2) }, "reviews pending", "1 of the 2"},
		"two approve":          {change: func(f *facts) { then("second", wire.ReviewApproved)(f); f.rules.Approvals = new(2) }},

		"workflow":          {changes(".github/workflows/ci.yml"), "protected_paths needs_approval", "ci.yml"},
		"another case":      {changes(".GitHub/Workflows/ci.yml"), "protected_paths needs_approval", "ci.yml"},
		"a link above":      {changes(".github"), "protected_paths needs_approval", ".github"},
		"glob":              {changes("deploy/main.tf"), "protected_paths needs_approval", "main.tf"},
		"files are unknown": {func(f *facts) { f.filesBehind = true }, "protected_paths pending", "cut short"},
	} {
		f := green()
		test.change(&f)
		missing := check(f).missing()
		if test.gate == "" && len(missing) == 0 {
			continue
		}
		if len(missing) != 1 || missing[0].Name+" "+missing[0].State != test.gate || !strings.Contains(missing[0].Detail, test.detail) {
			t.Errorf("%s: got %v, want %q with %q", name, missing, test.gate, test.detail)
		}
	}
}

func forgeAt(t *testing.T, settings config.Forge, token string) *forge.Forge {
	t.Helper()
	settings.TokenFile = t.TempDir() + "/token"
	if err := os.WriteFile(settings.TokenFile, []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := forge.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFindRemote(t *testing.T) {
	var forges []*forge.Forge
	for _, address := range []string{"https://git.example:8443/sub", "https://git.example", "http://127.0.0.1:3000"} {
		forges = append(forges, forgeAt(t, config.Forge{URL: address, Repositories: []string{"acme/*"}}, "secret-token"))
	}
	for remote, want := range map[string]string{
		"https://git.example/acme/app.git":                    "https://git.example acme/app",
		"https://me:word@Git.Example/Acme/.github/":           "https://git.example Acme/.github",
		"https://git.example:8443/sub/acme/app":               "https://git.example:8443/sub acme/app",
		"git@git.example:acme/app.git":                        "https://git.example acme/app",
		"ssh://git@127.0.0.1:22/acme/app":                     "http://127.0.0.1:3000 acme/app",
		"http://127.0.0.1.sandgate.invalid:3000/acme/app.git": "http://127.0.0.1:3000 acme/app",
		"http://127.0.0.1:3001/acme/app":                      "not listed",
		"https://me:word@git.example/other/app":               "not listed",
		"https://git.example/acme/..":                         "not listed",
		"https://git.example/acme/app%3Fx":                    "not listed",
		"../app":                                              "not the URL",
	} {
		f, name, err := findRemote(forges, remote)
		got := fmt.Sprint(err)
		if err == nil {
			got = f.URL.String() + " " + name
		}
		if !strings.Contains(got, want) || strings.Contains(got, "word") {
			t.Errorf("%s: got %q, want %q", remote, got, want)
		}
	}
}

func TestGitLabDoesNotMerge(t *testing.T) {
	f := forgeAt(t, config.Forge{URL: "https://git.example", Kind: config.GitLab}, "secret-token")
	_, err := Merge(t.Context(), &testGuard{}, f, MergeRequest{Repository: "acme/app", Number: 1})
	mentions(t, err, "merging is not supported on GitLab")
}
