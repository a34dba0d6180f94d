package config

import (
	"path/filepath"
	"strings"
	"syscall"
)

// maxSocketPath leaves room for the NUL that ends a Unix socket's address.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

func (c *Client) normalizeSocket(at keyPath, sockets uniqueSet) {
	if c.DockerSocket == "" {
		return
	}
	if scheme, _, isURL := strings.Cut(c.DockerSocket, "://"); isURL {
		at.errorf("must be the path of a Unix socket: leave out %s://", scheme)
		return
	}
	at.resolvePrivate(&c.DockerSocket, "a client's Docker socket")
	sockets.add(at, c.DockerSocket)
	if len(c.DockerSocket) > maxSocketPath {
		at.errorf("%s is too long: a socket's path has at most %d bytes, and this has %d", c.DockerSocket, maxSocketPath, len(c.DockerSocket))
	}
}

// defaultSocket returns the Docker socket of a serve that has no configuration file.
// If the path would be too long, it warns and returns "", so that the other doors still open.
func (c *Config) defaultSocket(at keyPath) string {
	if c.File != "" || c.Run {
		return ""
	}
	path := filepath.Join(c.StateDir, "agent.sock")
	if len(path) > maxSocketPath {
		at.warnf("the Docker door stays shut, since %s is over the %d bytes of a socket's path: set SANDGATE_STATE_DIR to a shorter one", path, maxSocketPath)
		return ""
	}
	return path
}
