package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/wire"
)

// fallbackHome is where the sandbox's home is mounted if the path of the user's home cannot be used.
const fallbackHome = "/sandgate/home"

// The attributes of a bind mount. A device can be written on a read-only mount,
// but its mode cannot be changed.
const (
	readWrite = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly  = readWrite | unix.MOUNT_ATTR_RDONLY
	asDevice  = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

// A rootDir is the host's path of the directory that will be the sandbox's /.
type rootDir string

type bindMount struct {
	from, to string
	attrs    uint64
}

// buildRoot makes the view this process's whole file system. The sandbox's home
// takes the path of the user's, so that toolchains are where they expect to be.
func (v *view) buildRoot() (home string, err error) {
	r := rootDir(v.privateDir("root"))
	if err := mkdirIfMissing(string(r)); err != nil {
		return "", err
	}
	if err := r.mountBase(v.HostNetwork); err != nil {
		return "", unsupportedError{err}
	}
	if home = resolve(v.UserHome)[0]; v.UserHome == "" || v.contains(home) || home == "/tmp" {
		home = fallbackHome
	}
	binds := []bindMount{{v.privateDir(wire.HomeDirName), home, readWrite}}
	for _, temp := range []string{"/tmp", "/var/tmp"} {
		if !v.contains(temp) {
			binds = append(binds, bindMount{v.privateDir(wire.TempDirName), temp, readWrite})
		}
	}
	for _, path := range v.Read {
		binds = append(binds, bindMount{path, path, readOnly})
	}
	for _, path := range v.Write {
		binds = append(binds, bindMount{path, path, readWrite})
	}
	binds = append(binds, v.gitBinds()...)
	// A directory sorts before all that is in it.
	slices.SortStableFunc(binds, func(a, b bindMount) int { return strings.Compare(a.to, b.to) })
	for _, b := range append(v.gitPins(), binds...) {
		if err := r.bind(b); err != nil {
			return "", err
		}
	}
	for _, l := range v.Links {
		if !v.contains(l.Path) {
			if err := r.symlink(l); err != nil {
				return "", err
			}
		}
	}
	return home, r.pivot()
}

// mountBase mounts /, /proc and /dev. Commands cannot affect these steps, so a failure is the kernel's.
func (r rootDir) mountBase(hostNetwork bool) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	for _, m := range []struct{ kind, path, options string }{
		{"tmpfs", "/", "mode=755"},
		{"proc", "/proc", ""},
		{"tmpfs", "/dev/shm", "mode=1777"},
		{"devpts", "/dev/pts", "newinstance,ptmxmode=666,mode=620"},
	} {
		err := r.makeMountPoint(m.path, true)
		if err == nil {
			err = unix.Mount(m.kind, r.hostPath(m.path), m.kind, unix.MS_NOSUID, m.options)
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", m.path, err)
		}
	}
	if err := errors.Join(r.populateDev(), r.makeProcReadOnly()); err != nil || hostNetwork {
		return err
	}
	return bringUpLoopback()
}

func (r rootDir) populateDev() (err error) {
	for _, path := range slices.DeleteFunc(joinEach("/dev", devices), func(path string) bool { return !exists(path) }) {
		err = errors.Join(err, r.bind(bindMount{path, path, asDevice}))
	}
	for _, l := range []symlink{
		{"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"},
	} {
		err = errors.Join(err, r.symlink(l))
	}
	return err
}

// makeProcReadOnly protects all of /proc but the process directories. Otherwise root could change
// the kernel's settings in /proc/sys, even with no capabilities.
func (r rootDir) makeProcReadOnly() error {
	entries, err := os.ReadDir(r.hostPath("/proc"))
	for _, entry := range entries {
		if _, notPID := strconv.Atoi(entry.Name()); notPID != nil && entry.Type() != fs.ModeSymlink {
			path := "/proc/" + entry.Name()
			err = errors.Join(err, r.bind(bindMount{r.hostPath(path), path, readOnly}))
		}
	}
	return err
}

func (r rootDir) hostPath(path string) string { return filepath.Join(string(r), path) }

// makeMountPoint creates a directory or a file to mount on. Earlier commands may have planted
// symlinks in the sandbox's home and /tmp, so it follows none, and removes what is in the way.
func (r rootDir) makeMountPoint(path string, dir bool) error {
	if path == "/" {
		return nil
	}
	if err := r.makeMountPoint(filepath.Dir(path), true); err != nil {
		return err
	}
	if info, err := os.Lstat(r.hostPath(path)); err == nil {
		if info.IsDir() == dir && info.Mode().Type() != fs.ModeSymlink {
			return nil
		}
		if err := os.Remove(r.hostPath(path)); err != nil {
			return err
		}
	}
	if dir {
		return os.Mkdir(r.hostPath(path), 0o755)
	}
	return os.WriteFile(r.hostPath(path), nil, 0o600)
}

func (r rootDir) bind(b bindMount) error {
	err := r.makeMountPoint(b.to, isDir(b.from))
	if err == nil {
		err = unix.Mount(b.from, r.hostPath(b.to), "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, r.hostPath(b.to), unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: b.attrs})
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", b.to, err)
	}
	return nil
}

// symlink creates l, unless a directory or a mount is already at its path.
func (r rootDir) symlink(l symlink) error {
	if err := r.makeMountPoint(filepath.Dir(l.Path), true); err != nil {
		return err
	}
	_ = unix.Unlink(r.hostPath(l.Path))
	if err := os.Symlink(l.Target, r.hostPath(l.Path)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// pivot makes r the root directory, and unmounts the host's.
func (r rootDir) pivot() error {
	if err := os.Chdir(string(r)); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return unsupportedError{fmt.Errorf("change the root: %w", err)}
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return errors.Join(os.Chdir("/"), unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: readOnly}))
}

func bringUpLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("make a socket: %w", err)
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return fmt.Errorf("bring up the loopback: %w", err)
	}
	return nil
}
