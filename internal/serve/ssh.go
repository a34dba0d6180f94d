package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/gateway/sshapi"
	"github.com/sandgate/sandgate/internal/client"
	"github.com/sandgate/sandgate/internal/config"
)

// openSSH opens the SSH door.
func (s *server) openSSH() (door, error) {
	hostKey, err := s.dir.HostKey()
	if err != nil {
		return door{}, err
	}
	listener, err := s.listenSSH()
	if err != nil {
		return door{}, fmt.Errorf("%w: choose another address with listen.ssh or SANDGATE_LISTEN_SSH", err)
	}
	s.address.SSH = strings.TrimPrefix(client.LocalURL(listener.Addr().String(), false), "http://")
	s.Log.Info("the SSH door is open", "address", listener.Addr().String(), "host_key", ssh.FingerprintSHA256(hostKey.PublicKey()))
	server := sshapi.New(s.gateway, listener, hostKey, s.Log)
	return door{serve: server.Serve, stop: server.Shutdown}, nil
}

func (s *server) listenSSH() (net.Listener, error) {
	listen := func(address string) (net.Listener, error) {
		return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	}
	address := s.config.Listen.SSH
	listener, err := listen(address)
	if !s.config.Listen.SSHIsDefault || !errors.Is(err, syscall.EADDRINUSE) {
		return listener, err
	}
	s.Log.Warn("the SSH door's usual port is taken, so it uses a free one: set listen.ssh to fix it", "taken", address)
	host, _, _ := net.SplitHostPort(address)
	return listen(net.JoinHostPort(host, "0"))
}

// sshSettings returns the examples for c's default sandbox, or "" if c cannot
// come in by SSH.
func (s *server) sshSettings(c config.Client) (string, error) {
	if s.address.SSH == "" {
		return "", nil
	}
	key, identityFile, err := s.shownKey(c)
	if key == nil {
		return "", err
	}
	caller, err := s.gateway.ByKey(key, gateway.DoorSSH)
	if err != nil {
		return "", err
	}
	sandboxes := caller.Sandboxes()
	if len(sandboxes) == 0 {
		return "", nil
	}
	host, port, _ := net.SplitHostPort(s.address.SSH)
	destination := sandboxes[0].Name + "@" + host
	// Commands start in a container's own directory, even while it is unknown here.
	dir := cmp.Or(sandboxes[0].WorkingDir, ".")
	return fmt.Sprintf(`
and for Strands' SshSandbox, in Python and in TypeScript:

  from strands.sandbox.ssh import SshSandbox
  sandbox = SshSandbox(%q, port=%s, working_dir=%q,
    identity_file=%q)

  import { SshSandbox } from "@strands-agents/sdk/sandbox/ssh"
  const sandbox = new SshSandbox({ host: %[1]q, port: %[2]s, workingDir: %[3]q,
    identityFile: %[4]q })
`, destination, port, dir, identityFile), nil
}

// shownKey returns one of c's keys, or nil, and what to show as its private file.
func (s *server) shownKey(c config.Client) (ssh.PublicKey, string, error) {
	if c.GetsKey() {
		key, err := s.dir.ClientKey(c.Name)
		if err != nil {
			return nil, "", err
		}
		return key.PublicKey(), key.Path, nil
	}
	keys, err := c.PublicKeys()
	if len(keys) == 0 {
		return nil, "", err
	}
	return keys[0], "PATH_OF_YOUR_PRIVATE_KEY", nil
}
