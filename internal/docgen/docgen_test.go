package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/configs"
	"github.com/sandgate/sandgate/policy"
)

func TestTheManualIsUpToDate(t *testing.T) {
	all, err := tables()
	if err != nil {
		t.Fatal(err)
	}
	stale, err := stalePages(docsDir, all)
	if err != nil {
		t.Fatal(err)
	}
	for path := range stale {
		t.Errorf("%s is out of date: run go generate ./internal/docgen", path)
	}
}

func TestEveryPolicyFileIsInTheTable(t *testing.T) {
	read := map[string]bool{}
	for _, name := range builtinPolicies {
		sources, _ := policy.Builtin(name)
		for _, source := range sources {
			read[source.Text] = true
		}
	}
	files, _ := fs.Glob(configs.Policies, "policies/*")
	for _, file := range files {
		if text, err := configs.Policies.ReadFile(file); err != nil || !read[string(text)] {
			t.Errorf("no policy in builtinPolicies includes %s (error: %v)", file, err)
		}
	}
}

func TestStalePages(t *testing.T) {
	const start, end = "<!--generated:t-->", "<!--/generated-->"
	const fresh = "above\n" + start + "\n\n|A|B|\n|---|---|\n|x\\|y|1 2|\n\n" + end + "\nbelow\n"
	tables := map[string]table{"t": {header: []string{"A", "B"}, rows: [][]string{{"x|y", "1\n2"}}}}
	for name, c := range map[string]struct{ page, want, err string }{
		"fresh":       {page: fresh},
		"stale":       {page: "above\n" + start + "\nold\n" + end + "\nbelow\n", want: fresh},
		"unknown":     {page: "<!--generated:u-->\n" + end, err: `no table called "u"`},
		"unclosed":    {page: start + "\nprose\n", err: "lacks its closing"},
		"overlapping": {page: start + "\nprose\n" + start + "\n" + end, err: "lacks its closing"},
		"unplaced":    {page: "prose\n", err: "has the line " + start},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "page.md")
			if err := os.WriteFile(path, []byte(c.page), 0o600); err != nil {
				t.Fatal(err)
			}
			stale, err := stalePages(filepath.Dir(path), tables)
			if (err != nil) != (c.err != "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Fatalf("got the error %v, want %q", err, c.err)
			}
			if stale[path] != c.want {
				t.Errorf("got %q, want %q", stale[path], c.want)
			}
		})
	}
}
