package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sandgate/sandgate/internal/rig"
)

// renewCertificate writes cert.pem and key.pem in dir, and returns a pool that trusts only them.
func renewCertificate(t *testing.T, dir string) *x509.CertPool {
	public, private, err := ed25519.GenerateKey(nil)
	noError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	noError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	noError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	writeFile(t, dir+"/cert.pem", string(text))
	writeFile(t, dir+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return pool
}

func TestReloadTakesANewCertificate(t *testing.T) {
	t.Parallel()
	start(t, onLocal(t)) // The first gateway of a run is asked for its status in plain HTTP.
	dir := rig.Dir(t)
	first := renewCertificate(t, dir)
	g := serve(t, setup{sandboxes: []*sandbox{onLocal(t)}, listen: []string{fmt.Sprintf("tls_cert: %s/cert.pem\n  tls_key: %[1]s/key.pem", dir)}})
	presents := func(pool *x509.CertPool) bool {
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: pool}}
		conn, err := dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(g.url, "https://"))
		return err == nil && conn.Close() == nil
	}
	writeFile(t, dir+"/key.pem", "half written")
	contains(t, "the log", g.hangUp(t), reloadRefused, "tls_key")
	equal(t, "whether the first is kept", presents(first), true)
	second := renewCertificate(t, dir)
	g.cli(t, "reload")
	equal(t, "whether the second is taken", presents(second), true)
	g.cli(t, "status")
}
