package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func TestSSHKeys(t *testing.T) {
	dir := isolate(t)
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	good := keyLine(signer.PublicKey())
	withKeys := func(lines ...string) string {
		text := oneBox + "clients:\n"
		for i, line := range lines {
			text += fmt.Sprintf("  - {name: c%d, sandboxes: ['*'], ssh_keys: [%q]}\n", i, line)
		}
		return text
	}

	for _, line := range []string{good, good + " my laptop\r\n", "\ufeff" + good, " " + strings.Replace(good, " ", "\t", 1)} {
		c := mustLoad(t, dir, withKeys(line))
		keys, err := c.Clients[0].PublicKeys()
		check(t, err)
		equal(t, keys, []ssh.PublicKey{signer.PublicKey()})
		equal(t, c.Listen.SSH, "127.0.0.1:7422")
		equal(t, c.Listen.SSHIsDefault, true)
	}
	equal(t, mustLoad(t, dir, withKeys(good)+"listen: {ssh: '127.0.0.1:7422'}").Listen.SSHIsDefault, false)

	block, err := ssh.MarshalPrivateKey(private, "")
	check(t, err)
	short, err := rsa.GenerateKey(rand.Reader, 1024)
	check(t, err)
	weak, err := ssh.NewPublicKey(&short.PublicKey)
	check(t, err)
	certificate := &ssh.Certificate{Key: signer.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"box"}}
	check(t, certificate.SignCert(rand.Reader, signer))
	for text, want := range map[string]string{
		withKeys("~/.ssh/id_ed25519.pub"):           "clients[0].ssh_keys[0]: is not a public key",
		withKeys(good[:len(good)-8]):                "is not a public key",
		withKeys(string(pem.EncodeToMemory(block))): "is a private key",
		withKeys(good + "\n" + good):                "has several lines",
		withKeys(`command="ls" ` + good):            "has options",
		withKeys(keyLine(weak)):                     "too weak",
		withKeys(keyLine(certificate)):              "is a certificate",
		withKeys(good+" one", good+" two"):          "clients[0].ssh_keys[0] has it too",
		oneBox + "listen: {ssh: localhost}":         "listen.ssh: \"localhost\" is not HOST:PORT",
	} {
		_, err := Load(write(t, dir, "bad.yaml", text))
		wantError(t, err, want)
	}
}
