// Docgen writes the tables of the manual that come from the code. Run it with
// go generate ./internal/docgen.
//
// A page in docs marks the place for a table with two lines, and all that
// stands between them is replaced:
//
//	<!--generated:rules-->
//	<!--/generated-->
//
// To add a table, give it a name in [tables] and mark its place in a page.
package main

//go:generate go run .

import (
	"fmt"
	"os"
)

// docsDir is relative to this package, where go generate and go test both run.
const docsDir = "../../docs"

// tables returns every generated table, by the name that marks its place.
func tables() (map[string]table, error) {
	rules, err := rulesTable()
	if err != nil {
		return nil, err
	}
	all, err := keyTables()
	if err != nil {
		return nil, err
	}
	all["rules"] = rules
	all["commands"], all["serve-flags"] = commandTables()
	return all, nil
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "docgen:", err)
		os.Exit(1)
	}
}

func run() error {
	all, err := tables()
	if err != nil {
		return err
	}
	stale, err := stalePages(docsDir, all)
	if err != nil {
		return err
	}
	for path, text := range stale {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
