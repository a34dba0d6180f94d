package wrap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/files"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// maxInput is the longest input that is split into arguments for xargs. Longer input is unknown.
const maxInput = 1024

// maxTrees is how many of the roots of one find are followed into its command. Vital ones are preferred.
const maxTrees = 32

func readXargs(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value:         "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var",
		OptionalValue: "-i -l -e", Bool: "--replace --null", StopAtOperand: true, Abbreviated: true,
	}.Parse(c.Args[1:])
	r.ReadOnly = true
	if len(p.Operands) == 0 {
		return
	}
	start := func(args []word) {
		run := c.Command(args)
		run.Stdin = ""
		r.Runs = append(r.Runs, run)
	}
	if o, ok := p.Last("-I -i --replace"); ok {
		for _, line := range xargsItems(c, p, true) {
			start(replace(p.Operands, cmp.Or(o.Value, "{}"), program.OneWord(line)))
		}
		return
	}
	items := xargsItems(c, p, false)
	args := slices.Concat(p.Operands, items)
	if o, _ := p.Last("-n --max-args"); o.Value == "1" && len(items) > 0 {
		for _, item := range items {
			start(append(slices.Clone(p.Operands), item))
		}
		return
	}
	start(args)
	if len(args) > len(p.Operands)+1 && p.Has("-n -L -l -s --max-args --max-lines --max-chars") {
		start(append(slices.Clone(p.Operands), program.UnknownArgs)) // the later batches
	}
}

// xargsItems splits the input of xargs into words, or into lines.
func xargsItems(c *program.Call, p program.Parsed, lines bool) (items []word) {
	input := c.Stdin
	if file, ok := p.Last("-a --arg-file"); ok {
		input = c.Open(file.Value)
	}
	separator := ""
	if o, ok := p.Last("-d --delimiter"); ok {
		separator = string(format("%b", []word{o.Value}))
	} else if p.Has("-0 --null") {
		separator = "\x00"
	}
	switch {
	case len(input) > maxInput || len(c.Args) > maxInput || !input.Known() || p.Has("-E -e"):
		return []word{program.UnknownArgs}
	case separator != "":
		for item := range strings.SplitSeq(strings.TrimSuffix(string(input), separator), separator) {
			items = append(items, word(item))
		}
		return items
	}
	for line := range strings.Lines(string(input)) {
		fields := splitString(word(line))
		if lines && slices.Contains(fields, program.UnknownArgs) {
			fields = []word{word(strings.TrimSpace(line))}
		} else if lines {
			fields = []word{program.Join(fields, " ")}
		}
		items = append(items, fields...)
	}
	if lines && len(items) == 0 {
		return []word{program.UnknownArgs}
	}
	return items
}

// readParallel follows GNU parallel, which gives each job to a shell. With -q it first quotes each word.
func readParallel(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value: "-a -C -d -E -I -j -L -n -N -P -S --arg-file --colsep --delay --delimiter --env --halt --jobs --joblog --max-args --results --retries --sshlogin --timeout --tmpdir --workdir " +
			"-s --max-procs --max-chars --max-replace-args --load --memfree --nice --tagstring --tag-string --wd --id --block --header --termseq",
		// --tag and --null are listed so that they are not taken for abbreviations.
		Bool: "--quote --tag --null", Abbreviated: true,
		StopAtOperand: true,
	}.Parse(c.Args[1:])
	command, items := p.Operands, xargsItems(c, p, true)
	isSource := func(w word) bool { return w.HasPrefix(":::") }
	if i := slices.IndexFunc(command, isSource); i >= 0 {
		if items = command[i+1:]; command[i] != ":::" || len(c.Args) > maxInput || slices.ContainsFunc(items, isSource) {
			items = []word{program.UnknownArgs}
		}
		command = command[:i]
	}
	placeholder, _ := p.Last("-I")
	mark, line := cmp.Or(placeholder.Value, "{}"), program.Join(command, " ")
	for _, item := range items {
		switch {
		case len(command) == 0:
			r.Runs = append(r.Runs, c.Script(item))
		case p.Has("-q --quote") && len(line) > maxInput:
			r.Runs = append(r.Runs, c.Command(append(replace(command, mark, program.Unknown), program.UnknownArgs)))
			return
		case p.Has("-q --quote") && line.Has(mark):
			r.Runs = append(r.Runs, c.Command(replace(command, mark, item)))
		case p.Has("-q --quote"):
			r.Runs = append(r.Runs, c.Command(append(slices.Clone(command), item)))
		case len(line) > maxInput:
			r.Runs = append(r.Runs, c.Script(line+" "+program.UnknownArgs))
			return
		case line.Has(mark):
			r.Runs = append(r.Runs, c.Script(replace([]word{line}, mark, item.Quoted())[0]))
		default:
			r.Runs = append(r.Runs, c.Script(line+" "+item.Quoted()))
		}
	}
}

func readFd(c *program.Call, r *program.Report) {
	if i := slices.IndexFunc(c.Args, func(w word) bool { return program.InList("-x -X --exec --exec-batch", w) }); i > 0 {
		r.Runs = append(r.Runs, c.Command(append(replace(c.Args[i+1:], "{}", program.Unknown), program.Unknown)))
		command := c.Args[i+1:]
		if !program.Join(command, " ").Has("{") {
			command = append(slices.Clone(command), "{}")
		}
		r.Runs = append(r.Runs, runOnTrees(c, c.Command(nil), command, fdTrees(c, c.Args[1:i]))...)
	}
}

// fdTrees returns the glob ROOT/** for each root in the arguments of fd, unless they select files.
func fdTrees(c *program.Call, args []word) (trees []word) {
	p := program.Flags{Value: "-t --type"}.Parse(args)
	selects := func(o program.Option) bool {
		return !program.InList("-H -I -u -t --hidden --no-ignore --unrestricted --type", o.Name)
	}
	if len(p.Operands) < 2 || p.Operands[0] != "" && p.Operands[0] != "." || slices.ContainsFunc(p.Options, selects) {
		return nil
	}
	for _, root := range p.Operands[1:] {
		trees = append(trees, program.Resolve(c.Dir, root+"/**"))
	}
	return trees
}

func readFind(c *program.Call, r *program.Report) {
	args, first := c.Args[1:], true
	for i := 0; i < len(args); i++ {
		if !program.InList("-exec -execdir -ok -okdir", args[i]) {
			continue
		}
		end := i + 1
		for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
			end++
		}
		run := c.Command(replace(args[i+1:end], "{}", program.Unknown))
		if args[i].Has("dir") {
			run.Dir = program.Unknown
		}
		r.Runs = append(r.Runs, run)
		if first {
			r.Runs = append(r.Runs, runOnTrees(c, run, args[i+1:end], files.FoundTrees(c, i+1))...)
		}
		i, first = end, false
	}
}

// runOnTrees returns copies of run in which the {} of command stands for every file in a
// tree, so that its removal is seen through any wrapper or shell.
func runOnTrees(c *program.Call, run program.Run, command, trees []word) (runs []program.Run) {
	if len(trees) > maxTrees {
		trees = slices.DeleteFunc(trees, func(tree word) bool { return !files.Describe(c.Sandbox, c.Dir, tree).Vital })
	}
	for _, tree := range trees[:min(len(trees), maxTrees)] {
		// Within a shell's script, such a character would change how the script parses.
		inScript := tree
		if strings.ContainsAny(string(tree), "'\"`()<>|&;$\\ \n") {
			inScript = program.Unknown
		}
		run.Args, run.OnlyRemovals = replace(command, "{}", inScript), true
		for i, arg := range command {
			if arg == "{}" {
				run.Args[i] = tree
			}
		}
		runs = append(runs, run)
	}
	return runs
}

func replace(args []word, placeholder, with word) []word {
	replaced := make([]word, len(args))
	for i, arg := range args {
		value := with
		if len(arg) > maxInput {
			value = program.Unknown
		}
		replaced[i] = word(strings.ReplaceAll(string(arg), string(placeholder), string(value)))
	}
	return replaced
}
