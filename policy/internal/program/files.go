package program

// Files shows the sandbox's file system. The type of the same name in package policy documents it.
type Files interface {
	Missing(path string) bool
	Peek(path string) (text string, ok bool)
}

// CanLookUp reports whether [Sandbox.Files] can be asked about the clean path p for this call.
// Paths under /proc and /dev lead to other files for each process.
func (c *Call) CanLookUp(p Word) bool {
	return c.Sandbox.Files != nil && !c.Remote && p.IsConstant() && p.HasPrefix("/") && !p.Within("/proc") && !p.Within("/dev")
}

// FilesAreCurrent reports whether c will find the files as they are now. A script is judged
// before it runs: an earlier command may move files, and after a cd that fails, c runs elsewhere.
func (c *Call) FilesAreCurrent() bool {
	if c.FromKernel() {
		return true
	}
	return !c.Rearranged && c.CanLookUp(c.Dir) &&
		(string(c.Dir) == c.Sandbox.Workspace || c.WasMade(c.Dir) || !c.Sandbox.Files.Missing(string(c.Dir)))
}

// WasMade reports whether the script has created the directory at the clean path p.
func (c *Call) WasMade(p Word) bool { return c.Made != nil && c.Made(p) }
