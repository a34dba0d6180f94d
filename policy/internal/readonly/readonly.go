// Package readonly recognizes the common commands that change nothing.
package readonly

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// alwaysReadOnly lists the commands that cannot write, whatever their arguments.
const alwaysReadOnly = ": true false test [ cd pushd popd dirs pwd echo printf exit return break continue shift set shopt export local declare " +
	"typeset readonly unset read wait command builtin eval type which whereis sleep " +
	"ls dir vdir cat head tail wc grep egrep fgrep zgrep zcat bzcat xzcat cut tr nl tac rev od hexdump strings comm cmp diff paste " +
	"join column fold fmt expand unexpand pr tsort numfmt expr factor stat du df basename dirname realpath readlink namei " +
	"base32 basenc cksum sum b2sum md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum jq seq " +
	"id groups whoami who logname uname arch nproc uptime free ps pgrep pidof printenv locale getconf getent tty cal " +
	"lscpu lsblk lsattr getfacl readelf"

// Register adds this package's readers. Call it after the other packages'
// Register, because checkEnv clears the ReadOnly flag that their readers set.
func Register(t *program.Table) {
	t.Add(alwaysReadOnly, func(_ *program.Call, r *program.Report) { r.ReadOnly = true })
	for names, u := range map[string]usage{
		"sort":                              {value: "-k -t -S --key --field-separator", writeFlags: "-o --output --compress-program"},
		"shuf":                              {value: "-n -i", writeFlags: "-o --output"},
		"base64":                            {value: "-w", writeFlags: "-o --output"},
		"iconv":                             {value: "-f -t", writeFlags: "-o --output"},
		"rg":                                {value: "-e -g -t -T -A -B -C -m --regexp --glob --type", writeFlags: "--pre --hostname-bin"},
		"fd fdfind":                         {value: "-e -t -d -E", writeFlags: "-x -X --exec --exec-batch"},
		"tree":                              {writeFlags: "-o -R"},
		"file":                              {writeFlags: "-C --compile"},
		"nm objdump":                        {writeFlags: "--plugin"},
		"yq":                                {writeFlags: "-i -s --inplace --in-place --split-exp --split-exp-file"},
		"uniq":                              {value: "-f -s -w", operands: 2},
		"hostname":                          {writeFlags: "-F -b --file --boot", operands: 1},
		"tee":                               {}, // each file is a write of its own
		"gzip gunzip bzip2 bunzip2 xz unxz": {value: "-S", readFlags: "-c -l -t --stdout --list --test"},
		"unzip":                             {value: "-d -P", readFlags: "-l -p -t -v -Z", writeFlags: "-T"},
	} {
		t.Add(names, u.read)
	}
	t.Add("find", readFind)
	t.Add("date", readDate)
	t.Add("xxd", readXXD)
	t.Add("tar", readTar)
	t.Add("sed", readSed)
	t.Add("awk gawk mawk nawk", readAwk)
	t.AddForAll(checkEnv)
}

// A usage says when a program only reads. Lists are space-separated.
type usage struct {
	// value lists the flags that take a value.
	value string
	// The program is read-only if it has none of writeFlags and, if there are readFlags, one of those.
	writeFlags, readFlags string
	// operands, if set, is the number of operands at which it writes.
	operands int
}

func (u usage) read(c *program.Call, r *program.Report) {
	p, ok := parse(c, program.Flags{Value: u.value, Bool: u.writeFlags, Abbreviated: true})
	r.ReadOnly = ok && !p.Has(u.writeFlags) && (u.readFlags == "" || p.Has(u.readFlags)) &&
		(u.operands == 0 || len(p.Operands) < u.operands && !slices.ContainsFunc(p.Operands, word.IsGlob))
}

// parse parses c's arguments, and reports whether all its options are known.
func parse(c *program.Call, flags program.Flags) (program.Parsed, bool) {
	p := flags.Parse(c.Args[1:])
	return p, !slices.ContainsFunc(p.Operands, mayBeOption) && !slices.ContainsFunc(p.Options, func(o program.Option) bool {
		return !word(o.Name).Known() || o.Value.Has(program.UnknownArgs)
	})
}

func mayBeOption(arg word) bool {
	return !arg.Known() && (arg.Has(program.UnknownArgs) || arg.HasPrefix("-") || !arg[:len(program.Unknown)].Known())
}

func readFind(c *program.Call, r *program.Report) {
	for i, arg := range c.Args[1:] {
		isValue := program.InList("-name -iname -path -ipath -regex -newer", c.Args[i]) && !arg.Has(program.UnknownArgs)
		if program.InList("-delete -fls", arg) || arg.HasPrefix("-fprint") || mayBeOption(arg) && !isValue {
			return
		}
	}
	r.ReadOnly = true
}

// readDate treats date as read-only unless -s, or an operand other than a +FORMAT, sets the clock.
func readDate(c *program.Call, r *program.Report) {
	p, ok := parse(c, program.Flags{Value: "-d -f -r --date --file --reference", OptionalValue: "-I", Bool: "--set", Abbreviated: true})
	r.ReadOnly = ok && !p.Has("-s --set") && !slices.ContainsFunc(p.Operands, func(arg word) bool { return !arg.HasPrefix("+") })
}

// readXXD treats xxd as read-only unless it has -r or an output file. Its flags cannot be grouped.
func readXXD(c *program.Call, r *program.Report) {
	operands := 0
	for i, arg := range c.Args[1:] {
		switch {
		case mayBeOption(arg) || arg.IsGlob() || arg.HasPrefix("-r"):
			return
		case arg == "-", operands > 0, !arg.HasPrefix("-") && !program.InList("-c -g -l -s -o -n", c.Args[i]):
			operands++
		}
	}
	r.ReadOnly = operands < 2
}

// readTar treats only a listing with a few safe options as read-only, as many others run programs.
func readTar(c *program.Call, r *program.Report) {
	dashed := *c
	if len(c.Args) > 1 && !c.Args[1].HasPrefix("-") {
		if strings.Trim(string(c.Args[1]), "tvzjJaf") != "" {
			return
		}
		dashed.Args = slices.Concat([]word{c.Args[0], "-" + c.Args[1]}, c.Args[2:])
	}
	p, ok := parse(&dashed, program.Flags{Value: "-f --file"})
	r.ReadOnly = ok && p.Has("-t --list") && !slices.ContainsFunc(p.Options, func(o program.Option) bool {
		isRemote := o.Value.Has(":")
		return isRemote || !program.InList("-t -v -z -j -J -a -f --list --verbose --gzip --file --wildcards", o.Name)
	})
}

// checkEnv clears ReadOnly if the script sets a variable that could make the command run other
// code. It skips processes, whose environment also holds all of the sandbox's own variables.
func checkEnv(c *program.Call, r *program.Report) {
	if !r.ReadOnly || c.FromKernel() || len(c.Env) == 0 {
		return
	}
	for name := range c.PrefixedEnv() {
		r.ReadOnly = r.ReadOnly && program.InList("GIT_PAGER GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS", name)
	}
	for _, name := range []string{"PAGER", "GH_PAGER", "GIT_PAGER", "GLAB_PAGER"} {
		r.ReadOnly = r.ReadOnly && (c.Env[name] == "" || c.Env[name] == "cat")
	}
	for name := range strings.FieldsSeq(unsafeVariables) {
		if _, set := c.Env[name]; set {
			r.ReadOnly = false
		}
	}
}

const unsafeVariables = "PATH HOME XDG_CONFIG_HOME BASH_ENV ENV PS4 GCONV_PATH RIPGREP_CONFIG_PATH TAR_OPTIONS UNZIP UNZIPOPT GREP " +
	"PERL5OPT PERL5LIB GH_CONFIG_DIR GH_BROWSER BROWSER LESSOPEN SSH_ASKPASS"

// IsReadHelper reports whether the process c is a decompressor that tar, rg or file uses as a filter.
func IsReadHelper(c *program.Call) bool {
	if !program.InList("gzip bzip2 lbzip2 xz zstd lz4 lzip brotli", c.Name()) {
		return false
	}
	p := program.Flags{}.Parse(c.Args[1:])
	return (len(p.Operands) == 0 || p.Has("-c --stdout")) && !p.Has("-o") &&
		slices.ContainsFunc(c.Ancestors(), func(above *program.Call) bool { return program.InList("tar rg file", above.Name()) })
}
