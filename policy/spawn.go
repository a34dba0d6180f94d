package policy

import "strings"

// A Process is a program that is about to start, or one that is running.
type Process struct {
	// Path is the file that is run, with symlinks resolved. It may be empty.
	Path string
	Argv []string
	Cwd  string
	// Env holds NAME=VALUE pairs.
	Env []string
}

// Spawn judges a program that is about to start. parents gives its ancestors,
// nearest first, up to the call's own shell, and is called only when the
// verdict can hang on them.
func (s *Set) Spawn(sc Scope, p Process, parents func() []Process) Verdict {
	words := make([]string, len(p.Argv))
	for i, arg := range p.Argv {
		words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return s.Script(sc, Script{Text: strings.Join(words, " "), Cwd: p.Cwd})
}
