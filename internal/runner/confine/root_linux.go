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

// spareHome is where the sandbox's home goes if it cannot stand in for the user's.
const spareHome = "/sandgate/home"

// The attributes of a bind mount. A device can be written on a read-only mount,
// but its mode cannot be changed.
const (
	readWrite = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly  = readWrite | unix.MOUNT_ATTR_RDONLY
	asDevice  = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

// A root is the host's path of the directory that will be the sandbox's /.
type root string

type bind struct {
	from, to string
	attrs    uint64
}

// buildRoot makes the view this process's whole file system. The sandbox's home
// takes the path of the user's, so that toolchains are where they expect to be.
func (v *view) buildRoot() (home string, err error) {
	r := root(v.own("root"))
	if err := ensure(string(r)); err != nil {
		return "", err
	}
	if err := r.begin(v.HostNetwork); err != nil {
		return "", refusal{err}
	}
	if home = resolve(v.UserHome)[0]; v.UserHome == "" || v.shows(home) || home == "/tmp" {
		home = spareHome
	}
	binds := []bind{{v.own(wire.OwnHome), home, readWrite}}
	for _, temp := range []string{"/tmp", "/var/tmp"} {
		if !v.shows(temp) {
			binds = append(binds, bind{v.own(wire.OwnTemp), temp, readWrite})
		}
	}
	for _, path := range v.Read {
		binds = append(binds, bind{path, path, readOnly})
	}
	for _, path := range v.Write {
		binds = append(binds, bind{path, path, readWrite})
	}
	// A directory sorts before all that is in it.
	slices.SortStableFunc(binds, func(a, b bind) int { return strings.Compare(a.to, b.to) })
	for _, b := range binds {
		if err := r.bind(b); err != nil {
			return "", err
		}
	}
	for _, l := range v.Links {
		if !v.shows(l.Path) {
			if err := r.link(l); err != nil {
				return "", err
			}
		}
	}
	return home, r.enter()
}

// begin does the steps that depend on the kernel alone.
func (r root) begin(hostNetwork bool) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	for _, m := range []struct{ kind, path, options string }{
		{"tmpfs", "/", "mode=755"},
		{"proc", "/proc", ""},
		{"tmpfs", "/dev/shm", "mode=1777"},
		{"devpts", "/dev/pts", "newinstance,ptmxmode=666,mode=620"},
	} {
		err := r.place(m.path, true)
		if err == nil {
			err = unix.Mount(m.kind, r.at(m.path), m.kind, unix.MS_NOSUID, m.options)
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", m.path, err)
		}
	}
	if err := errors.Join(r.fillDev(), r.sealProc()); err != nil || hostNetwork {
		return err
	}
	return raiseLoopback()
}

func (r root) fillDev() (err error) {
	for _, path := range slices.DeleteFunc(below("/dev", devices), func(path string) bool { return !exists(path) }) {
		err = errors.Join(err, r.bind(bind{path, path, asDevice}))
	}
	for _, l := range []link{
		{"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"},
	} {
		err = errors.Join(err, r.link(l))
	}
	return err
}

// sealProc makes all but the processes read-only. Root needs no capability to
// change the kernel's settings in /proc/sys.
func (r root) sealProc() error {
	entries, err := os.ReadDir(r.at("/proc"))
	for _, entry := range entries {
		if _, notPID := strconv.Atoi(entry.Name()); notPID != nil && entry.Type() != fs.ModeSymlink {
			path := "/proc/" + entry.Name()
			err = errors.Join(err, r.bind(bind{r.at(path), path, readOnly}))
		}
	}
	return err
}

func (r root) at(path string) string { return filepath.Join(string(r), path) }

// place makes a directory or a file to mount on. Commands have written to the
// sandbox's home and /tmp, so it follows no symlink, and removes what is in the way.
func (r root) place(path string, dir bool) error {
	if path == "/" {
		return nil
	}
	if err := r.place(filepath.Dir(path), true); err != nil {
		return err
	}
	if info, err := os.Lstat(r.at(path)); err == nil {
		if info.IsDir() == dir && info.Mode().Type() != fs.ModeSymlink {
			return nil
		}
		if err := os.Remove(r.at(path)); err != nil {
			return err
		}
	}
	if dir {
		return os.Mkdir(r.at(path), 0o755)
	}
	return os.WriteFile(r.at(path), nil, 0o600)
}

func (r root) bind(b bind) error {
	err := r.place(b.to, isDir(b.from))
	if err == nil {
		err = unix.Mount(b.from, r.at(b.to), "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, r.at(b.to), unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: b.attrs})
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", b.to, err)
	}
	return nil
}

// link gives way to a directory, or a mount, that is already at its path.
func (r root) link(l link) error {
	if err := r.place(filepath.Dir(l.Path), true); err != nil {
		return err
	}
	_ = unix.Unlink(r.at(l.Path))
	if err := os.Symlink(l.Target, r.at(l.Path)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// enter leaves no way back to the host's root.
func (r root) enter() error {
	if err := os.Chdir(string(r)); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return refusal{fmt.Errorf("change the root: %w", err)}
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return errors.Join(os.Chdir("/"), unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: readOnly}))
}

func raiseLoopback() error {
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
