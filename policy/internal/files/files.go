// Package files classifies paths, and reports the file operations of common programs.
package files

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

type word = program.Word

// Describe returns what is known of the file called name in the directory dir.
func Describe(sandbox *program.Sandbox, dir, name program.Word) fact.File {
	full := program.Resolve(dir, name)
	f := fact.File{
		Path:        full.String(),
		Known:       full.Known(),
		InWorkspace: full.Within(sandbox.Workspace),
		InTemp:      full.Within(sandbox.TempDir) || full.Within("/tmp"),
		Scratch:     sandbox.IsScratch(full),
	}
	f.Name = path.Base(f.Path)
	f.Secret = isSecret(full) && !isAllowed(sandbox, f.Path)
	f.BlockDevice = isBlockDevice(f.Path)
	f.Vital = f.Known && isVital(sandbox, f.Path)
	return f
}

// IsStream reports whether writing to the clean path p changes no file.
func IsStream(p program.Word) bool {
	return program.InList("/dev/null /dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2", p)
}

// isAllowed reports whether allow_secret_files matches p. A relative glob matches at any depth.
func isAllowed(sandbox *program.Sandbox, p string) bool {
	return slices.ContainsFunc(sandbox.AllowSecretFiles, func(glob string) bool {
		if !path.IsAbs(glob) {
			glob = "**/" + path.Clean(glob)
		}
		return doublestar.MatchUnvalidated(glob, p)
	})
}

// Write reports that c writes the named files.
func Write(c *program.Call, r *program.Report, names ...word) {
	for _, name := range names {
		if name != "" && name != "-" && !IsStream(program.Resolve(c.Dir, name)) {
			r.Add(fact.FileWrite{File: Describe(c.Sandbox, c.Dir, name)})
		}
	}
}

func base(name word) word { return word(path.Base(string(name))) }

// isSecret reports whether a file's name marks it as secret. A partly unknown name could
// be a template such as .env.example, so it counts only if it ends in .pem or .ppk.
func isSecret(full word) bool {
	name := strings.ToLower(string(base(full)))
	stem, ext := strings.TrimSuffix(name, path.Ext(name)), path.Ext(name)
	switch {
	case ext == ".pem" || ext == ".ppk":
		return true
	case !word(name).Known():
		return false
	case ext == ".key":
		return slices.ContainsFunc(strings.FieldsFunc(stem, isSeparator), func(part string) bool {
			return program.InList("private priv privkey server client tls ssl ca rsa ssh", part)
		})
	case name == ".env" || name == ".env*":
		return true
	case strings.HasPrefix(name, ".env."):
		return !program.InList(".js .ts .mjs .cjs .py .md", ext) && !isTemplate(full)
	case ext != "":
		return false
	case strings.HasPrefix(name, "ssh_host_"):
		return strings.HasSuffix(name, "_key")
	}
	parts := strings.FieldsFunc(name, isSeparator)
	return len(parts) > 1 && parts[0] == "id" &&
		(program.InList("rsa dsa ecdsa ed25519", parts[1]) || path.Base(path.Dir(string(full))) == ".ssh")
}

func isSeparator(c rune) bool { return c == '.' || c == '_' || c == '-' }

func isBlockDevice(p string) bool {
	name, ok := strings.CutPrefix(p, "/dev/")
	if !ok || name == "loop-control" {
		return false
	}
	for prefix := range strings.FieldsSeq("sd hd vd xvd nvme mmcblk md dm- loop nbd rbd drbd bcache pmem ram zram zd zvol/ mtdblock dasd mapper/ block/ disk rdisk root vg") {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

const systemDirs = "/ /bin /boot /dev /etc /home /lib /lib32 /lib64 /libx32 /media /mnt /opt /proc /root /run /sbin /srv /sys /usr /var " +
	"/usr/bin /usr/include /usr/lib /usr/lib64 /usr/libexec /usr/local /usr/sbin /usr/share /usr/local/bin /usr/local/lib /var/lib " +
	"/Applications /Library /System /Users /private"

// isVital reports whether the clean path or glob p covers a directory that must
// not be removed, or everything in one.
func isVital(sandbox *program.Sandbox, p string) bool {
	for {
		if isIrreplaceable(sandbox, p) {
			return true
		}
		if !program.InList("* ** .* *.* ?* .?* .??* .[!.]* .[^.]* ..?*", path.Base(p)) {
			break
		}
		p = path.Dir(p)
	}
	if p == sandbox.Workspace {
		return p == "/" || p == sandbox.Home
	}
	if program.InList(systemDirs, p) || word(sandbox.Home).Within(p) || word(sandbox.Workspace).Within(p) {
		return true
	}
	if !word(p).IsGlob() {
		return program.InList("/home /Users", path.Dir(p))
	}
	dirs := strings.Fields(systemDirs)
	for _, dir := range []string{sandbox.Home, path.Dir(sandbox.Workspace)} {
		for ; len(dir) > 1; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	pattern := strings.ReplaceAll(p, "[!", "[^")
	return slices.ContainsFunc(dirs, func(dir string) bool {
		matched, _ := path.Match(pattern, dir) // a malformed pattern is a plain name
		return matched
	})
}

// keyDirs are the directories in a home directory that hold keys and logins.
const keyDirs = ".ssh .gnupg .aws .azure .kube .password-store"

// isIrreplaceable reports whether the clean path or glob p names a directory of keys, or the
// history of the repository that the workspace is in.
func isIrreplaceable(sandbox *program.Sandbox, p string) bool {
	if !strings.Contains(p, "/.") {
		return false
	}
	if program.InList("objects refs", path.Base(p)) && path.Base(path.Dir(p)) == ".git" {
		p = path.Dir(p)
	}
	dir, name := path.Dir(p), word(path.Base(p))
	if !name.HasPrefix(".") { // a glob matches a hidden name only if it begins with a dot
		return false
	}
	isHome := dir == sandbox.Home || dir == "/root" || program.InList("/home /Users", path.Dir(dir))
	return word(sandbox.Workspace).Within(dir) && name.MayEqual(".git") ||
		isHome && slices.ContainsFunc(strings.Fields(keyDirs), name.MayEqual)
}
