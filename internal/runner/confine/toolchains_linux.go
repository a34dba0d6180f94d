package confine

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// systemPaths leaves out /run and /var, where services keep their sockets and
// data. resolv.conf is often a link into /run.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /etc/resolv.conf
	/nix/store /run/current-system /snap /home/linuxbrew/.linuxbrew`

const (
	// prefixSubdirs are the siblings of a bin or shims directory that its programs need. Other siblings
	// may hold credentials, as in ~/.cargo.
	prefixSubdirs = "bin lib lib64 libexec include share versions version installs plugins pyenv.d rbenv.d"
	// installMarkers identify a directory that holds only an installation of Go, a JDK or a Python
	// environment, and so can be readable as a whole.
	installMarkers = "pkg/tool lib/jvm.cfg pyvenv.cfg"
)

// homeSubdirs replaces prefixSubdirs for the directories of PATH whose siblings are the user's data,
// or whose programs are stored elsewhere.
var homeSubdirs = map[string]string{
	"bin":        "",
	".local/bin": ".local/lib .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/python .local/share/uv/tools",
	".cargo/bin": ".rustup",
}

// toolchains returns what the programs on searchPath need. Some may not exist. writable lists the
// directories that commands can change, without symlinks.
func toolchains(searchPath, home string, writable []string) (paths []string) {
	var dirs []string
	for _, dir := range filepath.SplitList(searchPath) {
		if dir = filepath.Clean(dir); !filepath.IsAbs(dir) || !isDir(dir) {
			continue
		}
		dirs = append(dirs, dir)
		paths = append(paths, besideSearchDir(dir, home)...)
		if exists(filepath.Join(dir, "rustup")) {
			paths = append(paths, filepath.Join(home, ".rustup"))
		}
	}
	return slices.Concat(dirs, paths, linkedPrograms(dirs, home, writable))
}

// besideSearchDir returns what the programs in a directory such as bin need from around it.
func besideSearchDir(dir, home string) []string {
	prefix := filepath.Dir(dir)
	if parts, ok := homeSubdirs[strings.TrimPrefix(dir, home+"/")]; ok {
		return joinEach(home, parts)
	} else if slices.ContainsFunc(joinEach(prefix, installMarkers), exists) {
		return []string{prefix}
	} else if name := filepath.Base(dir); name == "bin" || name == "shims" {
		return joinEach(prefix, prefixSubdirs)
	}
	return nil
}

func joinEach(dir, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// secretsIn lists what this user can read in dir but not everyone can. Root
// needs no capability to read /etc/shadow, since it is the owner.
func secretsIn(dir string) (secrets []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // Commands cannot read it either.
		}
		if info, err := entry.Info(); err == nil && info.Mode()&unix.S_IROTH == 0 && unix.Access(path, unix.R_OK) == nil {
			secrets = append(secrets, path)
			if entry.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return secrets
}
