package files

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// buildTools remove their own files by the hundred.
const buildTools = "make gmake ninja cmake configure config.status libtool"

// discard notes that c destroys the named files, if any may be in the workspace. Unless
// they are whole trees, those that a build removes do not count.
func discard(c *program.Call, r *program.Report, trees bool, names ...word) {
	if c.Sandbox.Checkpoints && !c.Remote && slices.ContainsFunc(names, func(name word) bool { return mayHoldWork(c, name) }) {
		r.Discards = r.Discards || trees || !c.FromKernel() || !slices.ContainsFunc(c.Ancestors(), isBuildTool)
	}
}

// mayHoldWork reports whether name may be in the workspace, or hold it.
func mayHoldWork(c *program.Call, name word) bool {
	full, workspace := program.Resolve(c.Dir, name), c.Sandbox.Workspace
	switch {
	case name == "":
		return false
	case c.FromKernel() && c.Sandbox.Files != nil && !name.Has("..") && c.Sandbox.Files.Missing(string(full)):
		return false
	case workspace == "" || full.Within(workspace):
		return true
	case !full.IsConstant():
		// Only what comes before the first unknown part or wildcard is certain.
		text := full.String()
		return strings.HasPrefix(workspace, text[:strings.IndexAny(text, "…*?[")])
	}
	return word(workspace).Within(string(full))
}

func isBuildTool(c *program.Call) bool {
	isScript := program.InList(program.Shells, c.Name()) && len(c.Args) > 1
	return program.InList(buildTools, c.Name()) || isScript && program.InList(buildTools, path.Base(string(c.Args[1])))
}

// readWipe reads the programs that destroy a file's content.
func readWipe(c *program.Call, r *program.Report) {
	discard(c, r, false, program.Flags{Value: "-n -r -s --iterations --reference --size"}.Parse(c.Args[1:]).Operands...)
}
