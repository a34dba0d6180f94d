package gateway

import (
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/state"
)

// A fingerprint is the SHA-256 one of a public key.
type fingerprint string

func fingerprintOf(key ssh.PublicKey) fingerprint { return fingerprint(ssh.FingerprintSHA256(key)) }

// loadKeys generates no key while the SSH door is shut.
func loadKeys(cfg *config.Config, dir *state.Dir) (map[fingerprint]config.Client, error) {
	byKey := map[fingerprint]config.Client{}
	for _, client := range cfg.Clients {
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
			id := fingerprintOf(key)
			if other, taken := byKey[id]; taken {
				return nil, fmt.Errorf("clients %q and %q have the same SSH key, %s: give each its own", other.Name, client.Name, id)
			}
			byKey[id] = client
		}
	}
	return byKey, nil
}

// ByKey identifies the client that has key. Anyone can show a public key, so a
// door uses the Caller only once it has seen a signature.
func (g *Gateway) ByKey(key ssh.PublicKey, door Door) (*Caller, error) {
	id := fingerprintOf(key)
	client, ok := g.roster.Load().byKey[id]
	if !ok {
		return nil, fault.New(fault.Unauthorized, "no client has the key %s: list it under a client's ssh_keys in the configuration", id)
	}
	return &Caller{gateway: g, client: client, door: door}, nil
}
