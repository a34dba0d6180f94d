package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	startPrefix = "<!--generated:"
	startSuffix = "-->"
	endMarker   = "<!--/generated-->"
)

// stalePages returns, by path, the new text of each page in dir whose tables are out of date.
// Every table must have a place in some page.
func stalePages(dir string, tables map[string]table) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.md"))
	if err != nil {
		return nil, err
	}
	stale, placed := map[string]string{}, map[string]bool{}
	for _, path := range paths {
		old, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		text, err := fill(string(old), tables, placed)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if text != string(old) {
			stale[path] = text
		}
	}
	for name := range tables {
		if !placed[name] {
			return nil, fmt.Errorf("no page in %s has the line %s", dir, startPrefix+name+startSuffix)
		}
	}
	return stale, nil
}

// fill replaces the marked regions of a page, and notes their names in placed.
func fill(page string, tables map[string]table, placed map[string]bool) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(page, startPrefix)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		name, rest, _ := strings.Cut(rest, startSuffix)
		t, ok := tables[name]
		if !ok {
			return "", fmt.Errorf("there is no table called %.40q", name)
		}
		region, after, closed := strings.Cut(rest, endMarker)
		if !closed || strings.Contains(region, startPrefix) {
			return "", fmt.Errorf("the table %q lacks its closing %s", name, endMarker)
		}
		out.WriteString(startPrefix + name + startSuffix + "\n\n" + t.markdown() + "\n" + endMarker)
		placed[name], page = true, after
	}
}
