package dockerapi

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Listen makes a socket that no other user can open at any moment. It replaces
// a socket that nothing listens on, and no other file. Closing the listener
// removes the socket.
func Listen(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, fmt.Errorf("make a socket: %w", err)
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	// Linux gives the new file this mode. Elsewhere the chmod in listenPrivately does.
	_ = syscall.Fchmod(fd, 0o600)
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}); err != nil {
		return nil, fmt.Errorf("make the socket %s: %w", path, err)
	}
	listener, err := listenPrivately(file, fd)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen on %s: %w", path, err), os.Remove(path))
	}
	return listener, nil
}

// listenPrivately sets a bound socket's mode to 0600 before it listens, so that nobody can connect in between.
func listenPrivately(file *os.File, fd int) (net.Listener, error) {
	if err := os.Chmod(file.Name(), 0o600); err != nil {
		return nil, err
	}
	// A Unix socket with a full queue turns clients away. The kernel caps this length.
	if err := syscall.Listen(fd, 4096); err != nil {
		return nil, err
	}
	listener, err := net.FileListener(file)
	if socket, ok := listener.(*net.UnixListener); ok {
		socket.SetUnlinkOnClose(true)
	}
	return listener, err
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket: move it, or choose another path", path)
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	switch {
	case err == nil:
		_ = conn.Close()
		return fmt.Errorf("another program is listening on %s: stop it, or choose another path", path)
	case !errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("cannot tell whether %s is in use: %w", path, err)
	}
	return os.Remove(path)
}
