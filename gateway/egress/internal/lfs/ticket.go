package lfs

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
)

// TicketHeader is the header in which a client gives a sealed ticket back.
const TicketHeader = "Sandgate-Lfs-Ticket"

// A Ticket is what the gateway needs to carry out one of a forge's actions. The
// client holds it, encrypted, between the batch and the transfer, so the gateway
// keeps nothing however many objects are asked for.
type Ticket struct {
	Action Action
	Size   int64
	// Ref is the ref that the batch named.
	Ref string
}

// A Purpose is the one use that a ticket is good for.
type Purpose struct{ Repository, Action, OID string }

func (p Purpose) bytes() []byte { return []byte(p.Repository + " " + p.Action + " " + p.OID) }

// A Sealer encrypts tickets with a key of its own. It is safe for concurrent use.
type Sealer struct{ aead cipher.AEAD }

// NewSealer returns a Sealer with a random key.
func NewSealer() Sealer {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	// Neither call fails for an AES key of this length.
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Sealer{aead}
}

// Seal returns the ticket as text for TicketHeader.
func (s Sealer) Seal(t Ticket, p Purpose) string {
	plain, _ := json.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, p.bytes()))
}

// Open returns a ticket, and whether this Sealer sealed it for this purpose.
func (s Sealer) Open(text string, p Purpose) (t Ticket, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return t, false
	}
	plain, err := s.aead.Open(nil, nil, sealed, p.bytes())
	ok = err == nil && json.Unmarshal(plain, &t) == nil
	return t, ok
}
