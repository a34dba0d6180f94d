// Package compat checks that what the last release offered still works: its Go
// names, commands, routes, tools, settings and stored files. Additions pass.
//
// The files in testdata describe the release, and change only with a new one.
// Then `go test ./compat -update` rewrites the Go API and the lists of commands
// and tools, and the other lists are extended by hand.
package compat

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/sandgate/sandgate"

var update = flag.Bool("update", false, "record this tree as the release")

func TestGoAPI(t *testing.T) {
	public := publicPackages(t)
	today := map[string]string{}
	for _, pkg := range public {
		name := strings.ReplaceAll("sandgate"+strings.TrimPrefix(pkg.Path(), module), "/", "-")
		file := filepath.Join("testdata", "api", name+".txt")
		today[file] = stubSource(pkg, public)
		if *update {
			writeFile(t, file, today[file])
		}
	}
	released, err := filepath.Glob("testdata/api/*.txt")
	must(t, err)
	if len(released) == 0 {
		t.Fatal("testdata/api is empty")
	}
	for _, file := range released {
		if today[file] == "" {
			t.Errorf("%s: the package is gone", file)
			continue
		}
		// Only exported fields count against today's types.
		source := strings.ReplaceAll(today[file], notComparable, "")
		for _, change := range apidiff.Changes(typeCheck(t, readFile(t, file)), typeCheck(t, source)).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", file, change.Message)
			}
		}
	}
}

// publicPackages returns those that another module can import.
func publicPackages(t *testing.T) (public []*types.Package) {
	listed, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles}, module+"/...")
	must(t, err)
	var paths []string
	for _, pkg := range listed {
		if !isInternal(pkg.PkgPath) && pkg.Name != "main" && len(pkg.GoFiles) > 0 {
			paths = append(paths, pkg.PkgPath)
		}
		// go test reuses a result until a file that the test itself looked at changes.
		for _, file := range pkg.GoFiles {
			_, err := os.Stat(file)
			must(t, err)
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
	must(t, err)
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			t.Fatalf("load %s: %v", pkg.PkgPath, pkg.Errors)
		}
		if len(exported(pkg.Types)) > 0 {
			public = append(public, pkg.Types)
		}
	}
	return public
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

func typeCheck(t *testing.T, source string) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "stub", source, 0)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, source)
	}
	pkg, err := new(types.Config).Check(file.Name.Name, files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, source)
	}
	return pkg
}
