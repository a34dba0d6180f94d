package files

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// create is like [Write] for a program that makes a key or copies a template.
// It also reports whether a secret file is new, so that nothing is lost by writing it.
func create(c *program.Call, r *program.Report, name word) {
	file := Describe(c.Sandbox, c.Dir, name)
	if !file.Secret || file.Scratch {
		Write(c, r, name)
		return
	}
	// The spawn check looks again as the program starts.
	file.NewSecret = isMissing(c, name) && (c.Sandbox.SpawnCheck || c.FilesAreCurrent())
	r.Add(fact.FileWrite{File: file})
}

// PrintsNewSecret reports whether c prints a key or a template, and the file called name, to
// which that is redirected, does not exist. The spawn check never sees a redirection.
func PrintsNewSecret(c *program.Call, name word) bool {
	prints := c.Name() == "openssl" || c.Name() == "cat" && len(c.Args) == 2 && isTemplate(c.Args[1])
	return prints && isMissing(c, name) && c.FilesAreCurrent()
}

func isMissing(c *program.Call, name word) bool {
	full := program.Resolve(c.Dir, name)
	if !c.CanLookUp(full) || !c.Sandbox.Files.Missing(string(full)) {
		return false
	}
	if !name.Has("..") {
		return true
	}
	// After a symbolic link, ".." leads somewhere other than the clean path says.
	if !name.HasPrefix("/") {
		name = c.Dir + "/" + name
	}
	return c.Sandbox.Files.Missing(string(name))
}

// isTemplate reports whether a file's name marks it as an example, as .env.example does.
func isTemplate(name word) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(string(base(name))), isSeparator), func(part string) bool {
		return program.InList("example examples sample template tmpl tpl dist defaults schema", part)
	})
}
