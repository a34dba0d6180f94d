package policy

import (
	"cmp"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/program"
	"github.com/sandgate/sandgate/policy/internal/rules"
)

// A FileOp is what a tool does to a file.
type FileOp string

// The file operations.
const (
	FileRead   FileOp = "read"
	FileWrite  FileOp = "write"
	FileDelete FileOp = "delete"
)

// File judges an operation on path. A relative path starts at the workspace.
// The caller must resolve symbolic links.
func (s *Set) File(sc Scope, op FileOp, path string) Verdict { return s.file(sc, op, path, false) }

// WritePublicPEM judges a write like [Set.File], but does not count a .pem file as secret. The caller
// must know that [IsPublicPEM] holds for the new content, and for any that it replaces.
func (s *Set) WritePublicPEM(sc Scope, path string) Verdict {
	return s.file(sc, FileWrite, path, IsPEM(path))
}

// WriteMetadata judges a write that puts no content in a file, such as making a directory or setting
// a mode. It is like [Set.File], but counts no name as secret.
func (s *Set) WriteMetadata(sc Scope, path string) Verdict { return s.file(sc, FileWrite, path, true) }

// Restore judges putting a file back from a checkpoint. That is a write, but a secret file counts as
// new, since no caller chose its content. What it replaces must therefore be one that may be deleted.
func (s *Set) Restore(sc Scope, path string, replaces bool) Verdict {
	file := s.describeFile(sc, path)
	file.NewSecret = file.Secret
	facts := []fact.Fact{fact.ToolCall{}, fact.FileWrite{File: file}}
	if file.Secret && replaces {
		facts = append(facts, fact.FileDelete{File: file})
	}
	return verdict(s.rules.Decide(sc.facts(), facts...), "write "+file.Path)
}

// IsSecretFile reports whether the rules count the file at path as one that holds secrets.
func (s *Set) IsSecretFile(sc Scope, path string) bool { return s.describeFile(sc, path).Secret }

func (s *Set) describeFile(sc Scope, path string) fact.File {
	sandbox := s.sandbox(sc)
	return files.Describe(sandbox, cmp.Or(program.Word(sandbox.Workspace), program.Unknown), program.Word(path))
}

func (s *Set) file(sc Scope, op FileOp, path string, public bool) Verdict {
	file := s.describeFile(sc, path)
	file.Secret = file.Secret && !public
	var f fact.Fact
	switch op {
	case FileRead:
		f = fact.FileRead{File: file}
	case FileWrite:
		f = fact.FileWrite{File: file}
	case FileDelete:
		// The path may be a directory.
		f = fact.FileDelete{File: file, Recursive: true}
	default:
		return Verdict{Rule: rules.DefaultDeny, Reason: "There is no file operation called " + string(op) + ".", Command: path}
	}
	return verdict(s.rules.Decide(sc.facts(), fact.ToolCall{}, f), string(op)+" "+file.Path)
}

// Tool judges a call that runs no command and touches no file. It is allowed
// unless a rule forbids tool:call.
func (s *Set) Tool(sc Scope) Verdict {
	return verdict(s.rules.Decide(sc.facts(), fact.ToolCall{}), sc.Tool)
}
