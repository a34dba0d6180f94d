package files

import (
	"cmp"
	"slices"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// Register adds the programs that write, remove or change the mode of the files
// in their arguments.
func Register(t *program.Table) {
	t.Add("rm unlink", readRemove)
	t.Add("shred", readShred)
	t.Add("shred truncate", readWipe)
	t.Add("mkdir", noteDirectories)
	t.Add("find", readFind)
	t.Add("chmod", readChmod)
	t.Add("mkdir mkfifo mknod", readMkdir)
	t.Add("cp mv install ln", readCopy)
	t.Add("rsync", readRsync)
	t.Add("scp", readSCP)
	t.Add("dd dcfldd", readDD)
	t.Add("sed gsed", readSed)
	t.Add("perl ruby", readPerl)
	t.Add("awk gawk", readAwk)
	t.Add("openssl", readOpenSSL)
	t.Add("ssh-keygen", readKeygen)
	for names, w := range map[string]writer{
		"tee sponge dos2unix unix2dos nano pico emacs micro ed sudoedit blkdiscard pvcreate cfdisk": {},
		"mkfs mkfs.* mke2fs mkswap mkdosfs mkntfs newfs*":                                           {value: "-L -t"},
		"vi vim nvim ex":     {value: "-c -S -u -i --cmd", unless: "-R -M"},
		"touch":              {value: "-r -d -t --reference --date"},
		"truncate":           {value: "-r -s --reference --size"},
		"fallocate":          {value: "-l -o --length --offset"},
		"shred":              {value: "-n -s --iterations --size --random-source"},
		"wipefs":             {requires: "-a --all -o --offset", unless: "-n --no-act"},
		"badblocks":          {requires: "-w -n"},
		"fdisk gdisk sfdisk": {unless: "-l --list -d --dump -J --json -s -x -V --verify"},
		"sgdisk":             {requires: "-Z -z -o -n -d -t -g --zap --zap-all --clear --new --delete --typecode"},
		"parted":             {verbs: "mklabel mktable mkpart rm resizepart set name"},
		"cryptsetup":         {value: "-d --key-file", verbs: "luksFormat luksErase erase reencrypt"},
		"yq":                 {requires: "-i --inplace --in-place"},
		"sort gpg iconv age": {output: "-o --output"},
	} {
		t.Add(names, w.read)
	}
}

// A writer is a program that writes its operands. Lists are space-separated.
type writer struct {
	// value lists the flags that take a value.
	value string
	// The program writes only if it has a flag from requires, no flag from unless,
	// and an operand from verbs. An empty list sets no condition.
	requires, unless, verbs string
	// output lists the flags that name the file written, in place of the operands.
	output string
}

func (w writer) read(c *program.Call, r *program.Report) {
	p := program.Flags{Value: w.value + " " + w.output}.Parse(c.Args[1:])
	isVerb := func(arg word) bool { return program.InList(w.verbs, arg) }
	switch {
	case w.output != "":
		Write(c, r, p.ValueOr(w.output, ""))
	case p.Has(w.unless), w.requires != "" && !p.Has(w.requires):
	case w.verbs == "" || slices.ContainsFunc(p.Operands, isVerb):
		Write(c, r, p.Operands...)
	}
}

func readDD(c *program.Call, r *program.Report) {
	for _, arg := range c.Args[1:] {
		if key, name, _ := arg.Cut("="); key == "of" {
			Write(c, r, name)
		}
	}
}

// editedFiles returns the file operands. Without one of scriptFlags, the first operand is the script.
func editedFiles(p program.Parsed, scriptFlags string) []word {
	if p.Has(scriptFlags) || len(p.Operands) == 0 {
		return p.Operands
	}
	return p.Operands[1:]
}

func readSed(c *program.Call, r *program.Report) {
	const scripts = "-e -f --expression --file"
	p := program.Flags{Value: scripts + " -l", OptionalValue: "-i", Bool: "--in-place", Abbreviated: true}.Parse(c.Args[1:])
	if !p.Has("-i --in-place") {
		return
	}
	if len(p.Operands) > 0 && p.Operands[0] == "" { // BSD's empty suffix
		p.Operands = p.Operands[1:]
	}
	Write(c, r, editedFiles(p, scripts)...)
}

func readPerl(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "-e -E -I -r", OptionalValue: "-i -M -m -F -x", StopAtOperand: true}.Parse(c.Args[1:])
	if p.Has("-i") {
		Write(c, r, editedFiles(p, "-e -E")...)
	}
}

func readAwk(c *program.Call, r *program.Report) {
	const scripts = "-e -f --source --file"
	p := program.Flags{Value: scripts + " -F -v -i --include", StopAtOperand: true}.Parse(c.Args[1:])
	if o, _ := p.Last("-i --include"); o.Value.HasPrefix("inplace") {
		Write(c, r, editedFiles(p, scripts)...)
	}
}

func readOpenSSL(c *program.Call, r *program.Report) {
	for i, arg := range c.Args[:len(c.Args)-1] {
		if program.InList("-out -keyout --out --keyout", arg) {
			create(c, r, c.Args[i+1])
		}
	}
}

func readKeygen(c *program.Call, r *program.Report) {
	p := program.Flags{Value: "-a -b -C -D -E -F -f -I -M -m -N -n -O -P -R -r -s -t -V -w -Y -Z -z"}.Parse(c.Args[1:])
	if p.Has("-y -l -e -i -B -D -F -H -L -M -Q -R -r -s -Y -k -A -? --help") {
		return
	}
	if o, ok := p.Last("-f"); ok {
		create(c, r, o.Value)
		return
	}
	home := cmp.Or(word(c.Sandbox.Home), program.Unknown)
	Write(c, r, home+"/.ssh/id_"+p.ValueOr("-t", "ed25519"))
}

// noteDirectories reports the directories that mkdir creates.
func noteDirectories(c *program.Call, r *program.Report) {
	for _, name := range (program.Flags{Value: "-m --mode"}).Parse(c.Args[1:]).Operands {
		r.Makes = append(r.Makes, program.Resolve(c.Dir, name))
	}
}
