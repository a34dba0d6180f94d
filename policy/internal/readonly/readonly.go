// Package readonly marks the plain commands that change nothing.
package readonly

import (
	"slices"
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// harmless lists the commands that no argument makes write.
const harmless = ": true false test [ cd pushd popd dirs pwd echo printf exit return break continue shift set shopt export local declare " +
	"typeset readonly unset read wait command builtin eval type which whereis sleep " +
	"ls dir vdir cat head tail wc grep egrep fgrep zgrep zcat bzcat xzcat cut tr nl tac rev od hexdump strings comm cmp diff paste " +
	"join column fold fmt expand unexpand pr tsort numfmt expr factor stat du df basename dirname realpath readlink namei " +
	"base32 basenc cksum sum b2sum md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum jq seq " +
	"id groups whoami who logname uname arch nproc uptime free ps pgrep pidof printenv locale getconf getent tty cal " +
	"lscpu lsblk lsattr getfacl readelf"

// Register adds this package's readers. It goes after every other package's,
// since it also takes the mark away.
func Register(t *program.Table) {
	t.Add(harmless, func(_ *program.Call, r *program.Report) { r.ReadOnly = true })
	for names, u := range map[string]usage{
		"sort":                              {value: "-k -t -S --key --field-separator", never: "-o --output --compress-program"},
		"shuf":                              {value: "-n -i", never: "-o --output"},
		"base64":                            {value: "-w", never: "-o --output"},
		"iconv":                             {value: "-f -t", never: "-o --output"},
		"rg":                                {value: "-e -g -t -T -A -B -C -m --regexp --glob --type", never: "--pre --hostname-bin"},
		"fd fdfind":                         {value: "-e -t -d -E", never: "-x -X --exec --exec-batch"},
		"tree":                              {never: "-o -R"},
		"file":                              {never: "-C --compile"},
		"nm objdump":                        {never: "--plugin"},
		"yq":                                {never: "-i -s --inplace --in-place --split-exp --split-exp-file"},
		"uniq":                              {value: "-f -s -w", operands: 2},
		"hostname":                          {never: "-F -b --file --boot", operands: 1},
		"tee":                               {}, // each file is a write of its own
		"gzip gunzip bzip2 bunzip2 xz unxz": {value: "-S", needs: "-c -l -t --stdout --list --test"},
		"unzip":                             {value: "-d -P", needs: "-l -p -t -v -Z", never: "-T"},
	} {
		t.Add(names, u.read)
	}
	t.Add("find", readFind)
	t.Add("date", readDate)
	t.Add("xxd", readXXD)
	t.Add("tar", readTar)
	t.Add("sed", readSed)
	t.Add("awk gawk mawk nawk", readAwk)
	t.AddForAll(distrustEnv)
}

// A usage says when a program only reads. Lists are space-separated.
type usage struct {
	// value lists the flags that take a value.
	value string
	// It reads with no flag of never, and with one of needs if there are any.
	never, needs string
	// operands, if set, is the number of operands at which it writes.
	operands int
}

func (u usage) read(c *program.Call, r *program.Report) {
	p, ok := parse(c, program.Flags{Value: u.value, Plain: u.never, Abbreviated: true})
	r.ReadOnly = ok && !p.Has(u.never) && (u.needs == "" || p.Has(u.needs)) &&
		(u.operands == 0 || len(p.Operands) < u.operands && !slices.ContainsFunc(p.Operands, word.IsGlob))
}

// parse also reports whether every option is known.
func parse(c *program.Call, flags program.Flags) (program.Parsed, bool) {
	p := flags.Parse(c.Args[1:])
	return p, !slices.ContainsFunc(p.Operands, mayBeOption) && !slices.ContainsFunc(p.Options, func(o program.Option) bool {
		return !word(o.Name).Known() || o.Value.Has(program.Spread)
	})
}

func mayBeOption(arg word) bool {
	return !arg.Known() && (arg.Has(program.Spread) || arg.HasPrefix("-") || !arg[:len(program.Unknown)].Known())
}

func readFind(c *program.Call, r *program.Report) {
	for i, arg := range c.Args[1:] {
		isValue := program.Listed("-name -iname -path -ipath -regex -newer", c.Args[i]) && !arg.Has(program.Spread)
		if program.Listed("-delete -fls", arg) || arg.HasPrefix("-fprint") || mayBeOption(arg) && !isValue {
			return
		}
	}
	r.ReadOnly = true
}

// readDate knows that an operand other than a format sets the clock.
func readDate(c *program.Call, r *program.Report) {
	p, ok := parse(c, program.Flags{Value: "-d -f -r --date --file --reference", Attached: "-I", Plain: "--set", Abbreviated: true})
	r.ReadOnly = ok && !p.Has("-s --set") && !slices.ContainsFunc(p.Operands, func(arg word) bool { return !arg.HasPrefix("+") })
}

// readXXD knows that a second operand is written, and that flags do not combine.
func readXXD(c *program.Call, r *program.Report) {
	operands := 0
	for i, arg := range c.Args[1:] {
		switch {
		case mayBeOption(arg) || arg.IsGlob() || arg.HasPrefix("-r"):
			return
		case arg == "-", operands > 0, !arg.HasPrefix("-") && !program.Listed("-c -g -l -s -o -n", c.Args[i]):
			operands++
		}
	}
	r.ReadOnly = operands < 2
}

// readTar allows a listing with a few options: tar has many that run programs.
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
		return isRemote || !program.Listed("-t -v -z -j -J -a -f --list --verbose --gzip --file --wildcards", o.Name)
	})
}

// distrustEnv takes the mark away where a variable could pick other code to run.
// A real process has the sandbox's whole environment, not only what a call set.
func distrustEnv(c *program.Call, r *program.Report) {
	if !r.ReadOnly || c.Real() {
		return
	}
	for name, value := range c.Env {
		switch {
		case program.Listed("PAGER GH_PAGER GIT_PAGER GLAB_PAGER", name):
			r.ReadOnly = r.ReadOnly && (value == "" || value == "cat")
		case program.Listed("GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS", name):
		case strings.HasPrefix(name, "GIT_"), strings.HasPrefix(name, "LD_"), strings.HasPrefix(name, "DYLD_"),
			strings.HasPrefix(name, "BASH_FUNC_"), program.Listed(steering, name):
			r.ReadOnly = false
		}
	}
}

const steering = "PATH HOME XDG_CONFIG_HOME BASH_ENV ENV PS4 GCONV_PATH RIPGREP_CONFIG_PATH TAR_OPTIONS UNZIP UNZIPOPT GREP " +
	"PERL5OPT PERL5LIB GH_CONFIG_DIR GH_BROWSER BROWSER LESSOPEN SSH_ASKPASS"
