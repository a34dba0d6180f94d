package serve

import (
	"cmp"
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
	address := s.config.Listen.SSH
	listener, err := net.Listen("tcp", address)
	if !s.config.Listen.SSHIsDefault || !errors.Is(err, syscall.EADDRINUSE) {
		return listener, err
	}
	s.Log.Warn("the SSH door's usual port is taken, so it uses a free one: set listen.ssh to fix it", "taken", address)
	host, _, _ := net.SplitHostPort(address)
	return net.Listen("tcp", net.JoinHostPort(host, "0"))
}

// sshSettings returns the examples for c's default sandbox, or "" if c cannot
// come in by SSH.
func (s *server) sshSettings(c config.Client) (string, error) {
	if s.address.SSH == "" {
		return "", nil
	}
	key, identityFile, err := s.keyForSettings(c)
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
	// A container's working directory is unknown until it is reached. Commands start there, so "." will do.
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

// keyForSettings returns one of c's public keys, or nil, and the identity file to show in the examples.
func (s *server) keyForSettings(c config.Client) (ssh.PublicKey, string, error) {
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
