// Package files states the facts about a path, for the file tools, for
// redirections and for programs alike.
package files

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sandgate/sandgate/policy/internal/fact"
	"github.com/sandgate/sandgate/policy/internal/program"
)

// Describe returns what is known of the file called name in the directory dir.
func Describe(site *program.Site, dir, name program.Word) fact.File {
	full := program.Resolve(dir, name)
	f := fact.File{
		Path:        full.String(),
		Known:       full.Known(),
		InWorkspace: full.Within(site.Workspace),
		InTemp:      full.Within(site.TempDir) || full.Within("/tmp"),
	}
	f.Name = path.Base(f.Path)
	f.Secret = program.Word(path.Base(string(full))).Known() && isSecret(f.Name) && !isAllowed(site, f.Path)
	f.BlockDevice = f.Known && isBlockDevice(f.Path)
	f.Vital = f.Known && isVital(site, f.Path)
	return f
}

// IsStream reports whether writing to the clean path p changes no file.
func IsStream(p program.Word) bool {
	switch p {
	case "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2":
		return true
	}
	return false
}

func isSecret(name string) bool {
	name = strings.ToLower(name)
	switch name {
	case ".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk":
		return true
	}
	switch path.Ext(name) {
	case ".pem":
		return true
	case ".example", ".sample", ".template", ".dist":
		return false
	}
	return strings.HasPrefix(name, ".env.")
}

// isAllowed matches a relative glob at any depth.
func isAllowed(site *program.Site, p string) bool {
	return slices.ContainsFunc(site.AllowSecretFiles, func(glob string) bool {
		if !path.IsAbs(glob) {
			glob = "**/" + path.Clean(glob)
		}
		return doublestar.MatchUnvalidated(glob, p)
	})
}

func isBlockDevice(p string) bool {
	name, ok := strings.CutPrefix(p, "/dev/")
	return ok && slices.ContainsFunc(
		[]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "loop", "nbd", "mapper/", "disk", "rdisk"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isVital(site *program.Site, p string) bool {
	for path.Base(p) == "*" {
		p = path.Dir(p)
	}
	switch p {
	case site.Workspace:
		return p == "/"
	case "/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib64", "/opt", "/proc", "/root", "/run", "/sbin",
		"/srv", "/sys", "/usr", "/usr/bin", "/usr/lib", "/usr/local", "/usr/sbin", "/usr/share", "/var", "/var/lib":
		return true
	}
	return program.Word(site.Home).Within(p) || program.Word(site.Workspace).Within(p)
}
