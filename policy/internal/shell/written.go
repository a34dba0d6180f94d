package shell

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// This file keeps what the script writes to files, in case it then runs them.

// create returns the buffer that collects writes to the file, or nil if the file is not tracked.
func (r *reader) create(name word, appends bool) *capture {
	if r.frame.remote || name.HasPrefix("/dev/") {
		return nil
	}
	full := program.Resolve(r.state.dir, name)
	// A write in a branch may not happen, so the text before it stays.
	if r.files[full] == nil || !appends && !r.frame.conditional {
		r.files[full] = new(capture)
	} else if !appends {
		r.files[full].text.WriteByte('\n')
	}
	return r.files[full]
}

// fileContent returns what the script wrote to a file. It ends in an unknown part,
// since something else may have changed the file.
func (r *reader) fileContent(full word) (word, bool) {
	file, ok := r.files[full]
	if !ok || r.frame.remote || !r.charge(file.text.Len()) || strings.Trim(file.text.String(), string(unknown)+"\n") == "" {
		return "", false
	}
	return word(strings.TrimSuffix(file.text.String(), "\n")) + "\n" + unknown, true
}

// trackCopy follows the programs that put known text in a file.
func (r *reader) trackCopy(c *program.Call) {
	name := c.Name()
	if name != "tee" && name != "cp" && name != "mv" && name != "install" && name != "ln" {
		return
	}
	p := program.Flags{Value: "-m -o -g"}.Parse(c.Args[1:])
	text, targets := c.Stdin, p.Operands
	if name != "tee" {
		if len(targets) != 2 {
			return
		}
		text, targets = c.Open(targets[0]), targets[1:]
	}
	for _, target := range targets {
		if file := r.create(target, name == "tee" && p.Has("-a --append")); file != nil && r.charge(len(text)) && r.hold(len(text)) {
			file.text.WriteString(string(text))
		}
	}
}

// madePrefix begins the name of a pseudo-variable that marks a directory as created. As a variable,
// the mark is lost where the command that made the directory may have been skipped.
const madePrefix = "-made "

func (r *reader) noteMade(dirs []word) {
	for _, dir := range dirs {
		if r.madeDirs < maxMadeDirs && dir.IsConstant() && !r.frame.remote {
			r.madeDirs++
			r.setArray(madePrefix+string(dir), nil)
		}
	}
}

func (r *reader) wasMade(dir word) bool {
	values, marked := r.state.vars[madePrefix+string(dir)]
	return marked && len(values) == 0
}
