// Package clients owns who may call the gateway: their tokens and keys, and the
// limits on their calls.
package clients

import (
	"crypto/sha256"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// A Directory finds the clients of one configuration. It never changes.
type Directory struct {
	// Tokens are looked up by their hash, so the time that takes tells nothing about them.
	byToken map[[sha256.Size]byte]config.Client
	// byKey is by SHA-256 fingerprint.
	byKey  map[string]config.Client
	byName map[string]config.Client
	// operatorTokens holds the hash of each operator's token, by name.
	operatorTokens map[string][sha256.Size]byte
}

// Load reads the clients' tokens and keys, and generates in dir those that are
// missing. It adds each token to tokens.
func Load(cfg *config.Config, dir *state.Dir, tokens *Tokens) (*Directory, error) {
	d := &Directory{map[[sha256.Size]byte]config.Client{}, map[string]config.Client{}, map[string]config.Client{}, map[string][sha256.Size]byte{}}
	for _, client := range cfg.Clients {
		token, err := client.Token()
		if err == nil && token == "" {
			token, err = dir.Token(client.Name)
		}
		if err != nil {
			return nil, err
		}
		tokens.Add(token)
		hash := sha256.Sum256([]byte(token))
		if other, taken := d.byToken[hash]; taken {
			return nil, fmt.Errorf("clients %q and %q have the same token: give each its own", other.Name, client.Name)
		}
		d.byToken[hash], d.byName[client.Name] = client, client
		if client.Operator {
			d.operatorTokens[client.Name] = hash
		}
		keys, err := client.PublicKeys()
		if err != nil {
			return nil, err
		}
		if cfg.Listen.SSH != "" && client.GetsKey() {
			generated, err := dir.ClientKey(client.Name)
			if err != nil {
				return nil, err
			}
			keys = append(keys, generated.PublicKey())
		}
		for _, key := range keys {
			fingerprint := ssh.FingerprintSHA256(key)
			if other, taken := d.byKey[fingerprint]; taken {
				return nil, fmt.Errorf("clients %q and %q have the same SSH key, %s: give each its own", other.Name, client.Name, fingerprint)
			}
			d.byKey[fingerprint] = client
		}
	}
	return d, nil
}

// ByToken returns the client that has token.
func (d *Directory) ByToken(token string) (config.Client, error) {
	if token == "" {
		return config.Client{}, fault.New(fault.Unauthorized, "the request has no token: send the header Authorization: Bearer TOKEN")
	}
	return find(d.byToken, sha256.Sum256([]byte(token)), "no client has this token: use the one that sandgate serve printed, or the one in the configuration")
}

// ByKey returns the client that has key.
func (d *Directory) ByKey(key ssh.PublicKey) (config.Client, error) {
	fingerprint := ssh.FingerprintSHA256(key)
	return find(d.byKey, fingerprint, "no client has the key "+fingerprint+": list it under a client's ssh_keys in the configuration")
}

// ByName returns the client called name.
func (d *Directory) ByName(name string) (config.Client, error) {
	return find(d.byName, name, "client "+name+" is not in the configuration")
}

// OperatorTokenHash returns a salted hash of the token of the operator called name, or "" if there is no such operator.
func (d *Directory) OperatorTokenHash(name, salt string) string {
	hash, found := d.operatorTokens[name]
	if !found {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(append(hash[:], salt...)))
}

func find[K comparable](clients map[K]config.Client, key K, refusal string) (config.Client, error) {
	client, found := clients[key]
	if !found {
		return client, &fault.Error{Code: fault.Unauthorized, Message: refusal}
	}
	return client, nil
}
