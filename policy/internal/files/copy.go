package files

import (
	"strings"

	"github.com/sandgate/sandgate/policy/internal/program"
)

// The flags of rsync and scp that take a value.
const (
	RsyncValueFlags = "-e -f -B -M -T --rsh --rsync-path --filter --exclude --include --exclude-from --include-from --files-from " +
		"--chmod --chown --port --timeout --bwlimit --log-file --password-file --link-dest --copy-dest --compare-dest " +
		"--backup-dir --suffix --temp-dir --partial-dir --max-size --min-size --out-format --info"
	SCPValueFlags = "-c -D -F -i -J -l -o -P -S -X"
)

// readCopy reads the programs whose last operand is the file or directory written.
func readCopy(c *program.Call, r *program.Report) {
	p := program.Flags{
		Value: "-t -S -m -o -g --target-directory --suffix --mode --owner --group", Bool: "--directory", Abbreviated: true,
	}.Parse(c.Args[1:])
	if o, ok := p.Last("-m --mode"); ok {
		setMode(c, r, o.Value)
	}
	sources := p.Operands
	var target word
	switch o, ok := p.Last("-t --target-directory"); {
	case c.Name() == "install" && p.Has("-d --directory"):
		return
	case ok:
		target = o.Value + "/"
	case len(sources) > 1:
		target, sources = sources[len(sources)-1], sources[:len(sources)-1]
	case c.Name() == "ln":
		target = "."
	default:
		return
	}
	r.Rearranges = c.Name() == "mv" || c.Name() == "ln"
	copyTo(c, r, sources, target)
	if c.Name() == "mv" {
		remove(c, r, true, sources...)
	}
}

// copyTo reports the files that a copy writes. In "cp .env backup" the target
// may be a file, so it is treated as a directory only when it clearly is one.
func copyTo(c *program.Call, r *program.Report, sources []word, target word) {
	full := program.Resolve(c.Dir, target)
	if isBlockDevice(string(full)) || len(sources) == 1 && !strings.HasSuffix(string(target), "/") && !isDirectory(c, target, full) {
		// Writing through a link would change the template too.
		if c.Name() != "ln" && isTemplate(sources[0]) {
			create(c, r, target)
		} else {
			Write(c, r, target)
		}
		return
	}
	for _, source := range sources {
		Write(c, r, target+"/"+base(source))
	}
}

func isDirectory(c *program.Call, name, full word) bool {
	return program.InList(". .. .ssh", base(name)) || program.InList("/tmp /var/tmp", full) || full.Known() &&
		(c.Dir.Within(string(full)) || string(full) == c.Sandbox.Workspace || string(full) == c.Sandbox.TempDir || isVital(c.Sandbox, string(full)))
}

// splitDownload splits the operands of rsync or scp. ok is false unless the target is local.
func splitDownload(operands []word) (sources []word, target word, ok bool) {
	if len(operands) < 2 {
		return nil, "", false
	}
	var remote bool
	for _, operand := range operands {
		host, name, found := operand.Cut(":")
		if remote = found && !host.Has("/"); remote {
			operand = name
		}
		sources = append(sources, operand)
	}
	return sources[:len(sources)-1], sources[len(sources)-1], !remote
}

func readSCP(c *program.Call, r *program.Report) {
	if sources, target, ok := splitDownload(program.Flags{Value: SCPValueFlags}.Parse(c.Args[1:]).Operands); ok {
		copyTo(c, r, sources, target)
	}
}

func readRsync(c *program.Call, r *program.Report) {
	p := program.Flags{Value: RsyncValueFlags}.Parse(c.Args[1:])
	sources, target, ok := splitDownload(p.Operands)
	if !ok || p.Has("-n --dry-run --list-only") {
		return
	}
	if o, ok := p.Last("--chmod"); ok {
		setMode(c, r, o.Value)
	}
	copyTo(c, r, sources, target)
	if p.Has("--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded") {
		discard(c, r, true, target)
		for _, source := range sources {
			// Without a final slash, rsync deletes only within the copy of the source directory.
			if strings.HasSuffix(string(source), "/") {
				remove(c, r, true, target)
			} else if !source.IsGlob() {
				remove(c, r, true, target+"/"+base(source))
			}
		}
	}
}
