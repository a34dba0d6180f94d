package files

import (
	"path"
	"strconv"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// Register adds the programs that write, remove or change the mode of the files
// in their arguments.
func Register(t *program.Table) {
	t.Add("rm", readRemove)
	t.Add("chmod", readChmod)
	t.Add("cp mv install ln", readCopy)
	t.Add("tee mkfs mkfs.* mke2fs mkswap wipefs", writesOperands(""))
	t.Add("touch", writesOperands("-r -d -t --reference --date"))
	t.Add("truncate", writesOperands("-r -s --reference --size"))
	t.Add("shred", writesOperands("-n -s --iterations --size --random-source"))
	t.Add("dd", readDD)
	t.Add("sed", readSed)
}

func write(c *program.Call, r *program.Report, names ...program.Word) {
	for _, name := range names {
		if !IsStream(program.Resolve(c.Dir, name)) {
			r.Add(fact.FileWrite{File: Describe(c.Site, c.Dir, name)})
		}
	}
}

func writesOperands(valueFlags string) program.Reader {
	return func(c *program.Call, r *program.Report) {
		write(c, r, program.Flags{Value: valueFlags}.Parse(c.Args[1:]).Operands...)
	}
}

func readRemove(c *program.Call, r *program.Report) {
	p := program.Flags{Plain: "--recursive", Abbreviated: true}.Parse(c.Args[1:])
	recursive := p.Has("-r -R --recursive")
	for _, name := range p.Operands {
		if name != "" {
			r.Add(fact.FileDelete{File: Describe(c.Site, c.Dir, name), Recursive: recursive})
		}
	}
}

func readChmod(c *program.Call, r *program.Report) {
	if p := (program.Flags{}).Parse(c.Args[1:]); len(p.Operands) > 1 && !p.Has("--reference") {
		r.Add(fact.Chmod{Mode: p.Operands[0].String(), OpenToAll: isOpenToAll(string(p.Operands[0]))})
	}
}

// isOpenToAll reports whether mode gives 777, whatever the mode was before.
func isOpenToAll(mode string) bool {
	if bits, err := strconv.ParseUint(strings.TrimLeft(mode, "+="), 8, 32); err == nil {
		return bits&0o777 == 0o777
	}
	mask := func(letters string, bits map[rune]int) (m int) {
		for _, letter := range letters {
			m |= bits[letter]
		}
		return m
	}
	granted := 0
	for clause := range strings.SplitSeq(mode, ",") {
		i := strings.IndexAny(clause, "+-=")
		if i < 0 {
			return false
		}
		who := mask(clause[:i], map[rune]int{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777})
		what := who & mask(clause[i+1:], map[rune]int{'r': 0o444, 'w': 0o222, 'x': 0o111, 'X': 0o111})
		switch clause[i] {
		case '+':
			granted |= what
		case '-':
			granted &^= what
		default:
			granted = granted&^who | what
		}
	}
	return granted == 0o777
}

// readCopy reads the programs whose last operand is the file or directory written.
func readCopy(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "-t -S -m -o -g --target-directory --suffix --mode --owner --group"}.Parse(c.Args[1:])
	sources := p.Operands
	target, isDir := p.Last("-t --target-directory")
	if !isDir {
		if len(sources) < 2 {
			return
		}
		target.Value, sources = sources[len(sources)-1], sources[:len(sources)-1]
		write(c, r, target.Value)
		// `cp .env .env.example` names a file, so only a clear directory counts.
		isDir = len(sources) > 1 || strings.HasSuffix(string(target.Value), "/") || program.Listed(". ..", target.Value)
	}
	for _, source := range sources {
		if isDir {
			write(c, r, target.Value+"/"+program.Word(path.Base(string(source))))
		}
	}
}

func readDD(c *program.Call, r *program.Report) {
	for _, arg := range c.Args[1:] {
		if key, name, _ := arg.Cut("="); key == "of" {
			write(c, r, name)
		}
	}
}

func readSed(c *program.Call, r *program.Report) {
	const scripts = "-e -f --expression --file"
	p := program.Flags{Value: scripts + " -l", Attached: "-i", Plain: "--in-place", Abbreviated: true}.Parse(c.Args[1:])
	if !p.Has(scripts) && len(p.Operands) > 0 {
		p.Operands = p.Operands[1:]
	}
	if p.Has("-i --in-place") {
		write(c, r, p.Operands...)
	}
}
