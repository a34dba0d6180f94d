package files

import (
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
	for _, name := range p.Operands {
		remove(c, r, recursive || base(name) == wholeTree, name)
	}
}

// readFind reports a recursive removal if find deletes without a test that selects
// files. So "find / -delete" is one, and "find / -name '*.pyc' -delete" is not.
func readFind(c *program.Call, r *program.Report) {
	args := c.Args[1:]
	for len(args) > 0 && (program.InList("-H -L -P --", args[0]) || args[0].HasPrefix("-O")) {
		args = args[1:]
	}
	n := 0
	for n < len(args) && !args[n].HasPrefix("-") && !program.InList("( !", args[n]) {
		n++
	}
	roots, expression := args[:n], args[n:]
	if n == 0 {
		roots = []word{"."}
	}
	if deletesAll(expression) {
		remove(c, r, true, roots...)
	} else if c.WantOutput && deletesAll(append(slices.Clone(expression), "-delete")) {
		listVital(c, r, roots, slices.Contains(expression, "-print0"))
	}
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

// deletesAll reports whether a deletion comes before any test in a find expression.
func deletesAll(expression []word) bool {
	shallow, filesOnly := false, false
	for i := 0; i < len(expression); i++ {
		var value word
		if i+1 < len(expression) {
			value = expression[i+1]
		}
		switch arg := expression[i]; {
		case arg == "-delete":
			return !shallow || !filesOnly
		case program.InList("-exec -execdir", arg):
			if value == "sudo" && i+2 < len(expression) {
				value = expression[i+2]
			}
			return program.InList("rm shred unlink", base(value)) && (!shallow || !filesOnly)
		case arg == "-maxdepth":
			shallow = value == "1"
			i++
		case arg == "-type" && program.InList("f d f,d d,f", value):
			filesOnly = value == "f"
			i++
		case arg == "-mindepth", program.InList("-name -iname -path", arg) && value == "*":
			i++
		case !program.InList("-depth -d -xdev -mount -follow -noleaf -print -print0 -true -a -and ( ) -ignore_readdir_race", arg):
			return false
		}
	}
	return false
}
