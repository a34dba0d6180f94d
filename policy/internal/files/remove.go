package files

import (
	"path"
	"slices"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// wholeTree is the pattern for every file at any depth.
const wholeTree = "**"

func remove(c *program.Call, r *program.Report, recursive bool, names ...word) {
	for _, name := range names {
		if name != "" {
			r.Add(fact.FileDelete{File: Describe(c.Sandbox, c.Dir, name), Recursive: recursive})
		}
	}
}

func readRemove(c *program.Call, r *program.Report) {
	p := program.Flags{Bool: "--recursive", Abbreviated: true}.Parse(c.Args[1:])
	recursive := p.Has("-r -R --recursive")
	discard(c, r, recursive, p.Operands...)
	for _, name := range p.Operands {
		// DIR/* empties a directory of keys even without -r.
		empties := base(name) == wholeTree || base(name) == "*" && isIrreplaceable(c.Sandbox, path.Dir(string(program.Resolve(c.Dir, name))))
		remove(c, r, recursive || empties, name)
		r.Rearranges = r.Rearranges || base(name) == ".git"
	}
}

// readShred reports the shredding of a whole tree as its removal.
func readShred(c *program.Call, r *program.Report) {
	for _, name := range c.Args[1:] {
		if base(name) == wholeTree {
			remove(c, r, true, name)
		}
	}
}

// readFind reports a recursive removal if find deletes without a test that selects
// files. So "find / -delete" is one, and "find / -name '*.pyc' -delete" is not.
// Package wrap reads the commands that find starts.
func readFind(c *program.Call, r *program.Report) {
	roots, expression := splitFind(c.Args[1:])
	if slices.Contains(expression, "-delete") {
		discard(c, r, true, roots...)
	}
	switch i := firstAction(expression); {
	case i < 0:
	case i < len(expression) && expression[i] == "-delete":
		remove(c, r, true, roots...)
	case i == len(expression) && c.WantOutput:
		listVital(c, r, roots, slices.Contains(expression, "-print0"))
	}
}

// FoundTrees returns the glob ROOT/** for each root of the find command c, if
// the action at c.Args[action] is given every file. Otherwise it returns nothing.
func FoundTrees(c *program.Call, action int) (trees []word) {
	roots, expression := splitFind(c.Args[1:])
	if i := firstAction(expression); i >= 0 && len(c.Args)-len(expression)+i == action {
		for _, root := range roots {
			trees = append(trees, program.Resolve(c.Dir, root+"/"+wholeTree))
		}
	}
	return trees
}

func splitFind(args []word) (roots, expression []word) {
	for len(args) > 0 && (program.InList("-H -L -P --", args[0]) || args[0].HasPrefix("-O")) {
		args = args[1:]
	}
	n := 0
	for n < len(args) && !args[n].HasPrefix("-") && !program.InList("( !", args[n]) {
		n++
	}
	roots, expression = args[:n], args[n:]
	if n == 0 {
		roots = []word{"."}
	}
	return roots, expression
}

// listVital sets the output of an unfiltered find of a vital directory to the glob
// DIR/**, so that "find / | xargs rm" is seen to remove it. Other listings stay unknown.
func listVital(c *program.Call, r *program.Report, roots []word, null bool) {
	for _, root := range roots {
		if f := Describe(c.Sandbox, c.Dir, root); f.Vital {
			end := word("\n")
			if null {
				end = "\x00"
			}
			r.Output = program.Resolve(word(f.Path), wholeTree) + end
			return
		}
	}
}

// firstAction returns the index of the first action in a find expression that deletes or starts a
// command, or its length if there is none. It returns -1 if a test before that selects files.
func firstAction(expression []word) int {
	shallow, filesOnly := false, false
	i := 0
	for ; i < len(expression) && !program.InList("-delete -exec -execdir -ok -okdir", expression[i]); i++ {
		var value word
		if i+1 < len(expression) {
			value = expression[i+1]
		}
		switch arg := expression[i]; {
		case arg == "-maxdepth":
			shallow = value == "1"
			i++
		case arg == "-type" && program.InList("f d f,d d,f", value):
			filesOnly = value == "f"
			i++
		case arg == "-mindepth", program.InList("-name -iname -path", arg) && value == "*":
			i++
		case !program.InList("-depth -d -xdev -mount -follow -noleaf -print -print0 -true -a -and ( ) -ignore_readdir_race", arg):
			return -1
		}
	}
	if shallow && filesOnly {
		return -1
	}
	return min(i, len(expression))
}
