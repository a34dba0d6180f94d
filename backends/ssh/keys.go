package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// A keyring holds the keys for one login, in the order to try them.
type keyring struct {
	signers []ssh.Signer
	names   []string // of the signers, for messages
	skipped []string // what could not be used, and why
}

// loadKeys gathers the keys for r. Those in ssh-agent work until ctx ends.
func (r *route) loadKeys(ctx context.Context) (*keyring, error) {
	ring := &keyring{}
	inAgent, err := agentKeys(ctx, r.agentSocket)
	if err != nil {
		ring.skipped = append(ring.skipped, "ssh-agent: "+err.Error())
	}
	var certificates []*ssh.Certificate
	for _, path := range r.certificates {
		if certificate, ok := readPublicKey(path).(*ssh.Certificate); ok {
			certificates = append(certificates, certificate)
		} else {
			ring.skipped = append(ring.skipped, path+" is not a readable certificate")
		}
	}
	addAgent := func() {
		for _, signer := range inAgent {
			if !r.identitiesOnly {
				ring.add(signer, "ssh-agent's "+ssh.FingerprintSHA256(signer.PublicKey()), certificates)
			}
		}
	}
	if r.identityFile == "" {
		addAgent()
	}
	for _, path := range r.identityFiles {
		signer, err := readKey(path, inAgent)
		switch {
		case err == nil:
			if certificate, ok := readPublicKey(path + "-cert.pub").(*ssh.Certificate); ok {
				certificates = append(certificates, certificate)
			}
			// The agent may hold a certificate for this key that is in no file.
			for _, held := range inAgent {
				key, _ := ssh.ParsePublicKey(held.PublicKey().Marshal())
				if certificate, ok := key.(*ssh.Certificate); ok {
					certificates = append(certificates, certificate)
				}
			}
			ring.add(signer, path, certificates)
		case path == r.identityFile:
			return nil, fmt.Errorf("identity_file %s: %w", path, err)
		case !errors.Is(err, fs.ErrNotExist):
			ring.skipped = append(ring.skipped, path+": "+err.Error())
		}
	}
	addAgent()
	if len(ring.signers) == 0 {
		return nil, fmt.Errorf("there is no key to log in with: set identity_file, or add a key to ssh-agent%s", ring.skippedText())
	}
	return ring, nil
}

// add offers signer under each certificate that is for its key, and then bare.
// It leaves out what is there already, since sshd allows few attempts.
func (k *keyring) add(signer ssh.Signer, name string, certificates []*ssh.Certificate) {
	for _, certificate := range certificates {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			k.add(certified, name+" with its certificate", nil)
		}
	}
	if findKey(k.signers, signer.PublicKey()) == nil {
		k.signers, k.names = append(k.signers, signer), append(k.names, name)
	}
}

func (k *keyring) skippedText() string {
	if len(k.skipped) == 0 {
		return ""
	}
	return " (skipped " + strings.Join(k.skipped, "; ") + ")"
}

func agentKeys(ctx context.Context, socket string) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return agent.NewClient(conn).Signers()
}

// readKey returns a signer for the key at path. A file that cannot sign by
// itself (an encrypted, public or hardware key) selects its key in the agent.
func readKey(path string, inAgent []ssh.Signer) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(data)
	if err == nil {
		return signer, nil
	}
	public := []ssh.PublicKey{readPublicKey(path), readPublicKey(path + ".pub")}
	locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if encrypted {
		public = append(public, locked.PublicKey)
	}
	for _, key := range public {
		if signer := findKey(inAgent, key); signer != nil {
			return signer, nil
		}
	}
	switch {
	case encrypted:
		return nil, errors.New("the key has a passphrase and is not in ssh-agent: add it with ssh-add")
	case public[0] != nil:
		return nil, errors.New("this is a public key, and ssh-agent does not hold it: name the private key")
	case strings.Contains(err.Error(), "unhandled key type"):
		return nil, needsSystemSSH("this type of key")
	}
	return nil, fmt.Errorf("not a private key: %w", err)
}

// readPublicKey returns nil if path holds no public key.
func readPublicKey(path string) ssh.PublicKey {
	data, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

func findKey(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if key != nil && bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer
		}
	}
	return nil
}
