package sshapi

import (
	"errors"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/gateway"
)

const (
	// version starts as it does because OpenSSH tells only such a server that its
	// stdout has closed. Without that, `ssh HOST yes | head` never ends.
	version = "SSH-2.0-OpenSSH_compatible Sandgate"
	// maxAuthTries leaves room for an ssh-agent full of other keys.
	maxAuthTries = 32
	keysOnly     = "sandgate: there are no passwords here: log in with a key that is listed under a client's ssh_keys\n"
)

// provenKey is where Permissions hold the key that signed the login.
type provenKey struct{}

// loginConfig is for one connection.
func (s *Server) loginConfig() *ssh.ServerConfig {
	message := keysOnly
	config := &ssh.ServerConfig{
		// The client picks among these, and each call pays for its pick, so all are cheap.
		Config: ssh.Config{
			KeyExchanges: []string{ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519, ssh.KeyExchangeECDHP256},
			// Not ChaCha20, which OpenSSH would pick, and which Go runs at a fraction of AES's speed on amd64.
			Ciphers: []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR},
			MACs:    ssh.SupportedAlgorithms().MACs,
		},
		PublicKeyAuthAlgorithms: ssh.SupportedAlgorithms().PublicKeyAuths,
		ServerVersion:           version,
		MaxAuthTries:            maxAuthTries,
		// This also sees keys that are only offered. The library keeps the
		// Permissions of the one that signs.
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if _, err := s.gateway.ByKey(key, gateway.DoorSSH); err != nil {
				return nil, err
			}
			return &ssh.Permissions{ExtraData: map[any]any{provenKey{}: key}}, nil
		},
		// Clients try this once their keys have failed. It asks nothing and only
		// explains: a banner any sooner would land in the stderr of good logins.
		KeyboardInteractiveCallback: func(ssh.ConnMetadata, ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			refusal := &ssh.BannerError{Err: errors.New("passwords are refused"), Message: message}
			message = ""
			return nil, refusal
		},
	}
	config.AddHostKey(s.hostKey)
	return config
}

// access is asked for each command, since a connection can outlive its client's
// rights, or its sandbox.
func (s *Server) access(conn *ssh.ServerConn) (*gateway.Access, error) {
	caller, err := s.gateway.ByKey(conn.Permissions.ExtraData[provenKey{}].(ssh.PublicKey), gateway.DoorSSH)
	if err != nil {
		return nil, s.gateway.RefuseLogin(gateway.DoorSSH, err)
	}
	return caller.Sandbox(conn.User())
}
