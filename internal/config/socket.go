package config

import (
	"path/filepath"
	"strings"
	"syscall"
)

// maxSocketPath leaves room for the NUL that ends a Unix socket's address.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

func (c *Client) settleSocket(at place, sockets claims) {
	if c.DockerSocket == "" {
		return
	}
	if scheme, _, isURL := strings.Cut(c.DockerSocket, "://"); isURL {
		at.fail("must be the path of a Unix socket: leave out %s://", scheme)
		return
	}
	at.resolvePrivate(&c.DockerSocket, "a client's Docker socket")
	sockets.claim(at, c.DockerSocket)
	if len(c.DockerSocket) > maxSocketPath {
		at.fail("%s is too long: a socket's path has at most %d bytes, and this has %d", c.DockerSocket, maxSocketPath, len(c.DockerSocket))
	}
}

// defaultSocket returns the Docker socket of a gateway that has no file. A long
// state directory costs only that door.
func (c *Config) defaultSocket(at place) string {
	if c.File != "" {
		return ""
	}
	path := filepath.Join(c.StateDir, "agent.sock")
	if len(path) > maxSocketPath {
		at.warn("the Docker door stays shut, since %s is over the %d bytes of a socket's path: set SANDGATE_STATE_DIR to a shorter one", path, maxSocketPath)
		return ""
	}
	return path
}
