package config

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

const minRSABits = 2048

// PublicKeys returns the keys that the client lists for the SSH door.
func (c Client) PublicKeys() ([]ssh.PublicKey, error) {
	var keys []ssh.PublicKey
	for i, line := range c.SSHKeys {
		key, err := parsePublicKey(line)
		if err != nil {
			return nil, fmt.Errorf("client %q: ssh_keys[%d]: %w", c.Name, i, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// GetsKey reports whether the gateway generates the client's SSH key, as it does
// for an agent that names no credential of its own.
func (c Client) GetsKey() bool {
	return !c.Operator && c.TokenEnv == "" && c.TokenFile == "" && len(c.SSHKeys) == 0
}

func (c *Client) checkKeys(at keyPath, taken uniqueSet) {
	for i, line := range c.SSHKeys {
		if key, err := parsePublicKey(line); err != nil {
			at.item(i).errorf("%v", err)
		} else {
			taken.add(at.item(i), ssh.FingerprintSHA256(key))
		}
	}
}

// parsePublicKey reads a line of a .pub file. Its errors never quote line, which may be a private key.
func parsePublicKey(line string) (ssh.PublicKey, error) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if strings.Contains(line, "PRIVATE KEY-----") {
		return nil, errors.New("is a private key: give the line in its .pub file")
	}
	if strings.ContainsAny(line, "\r\n") {
		return nil, errors.New("has several lines: give each key its own list item, on one line")
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return nil, errors.New("is not a public key: give the text of a .pub file, such as ssh-ed25519 AAAA... laptop")
	}
	if len(options) > 0 {
		return nil, errors.New("has options before the key, which would not be enforced: remove them")
	}
	plain, ok := key.(ssh.CryptoPublicKey)
	if !ok {
		return nil, errors.New("is a certificate: give the plain public key")
	}
	if rsaKey, ok := plain.CryptoPublicKey().(*rsa.PublicKey); key.Type() == "ssh-dss" || ok && rsaKey.N.BitLen() < minRSABits {
		return nil, errors.New("is too weak a key: make another with ssh-keygen -t ed25519")
	}
	return key, nil
}
