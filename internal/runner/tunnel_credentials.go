package runner

import (
	"bytes"
	"crypto/subtle"
	"net/url"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// A credential's base URL is http://ADDRESS/credentials/SECRET/NAME, on the tunnel's own port. A client
// needs no proxy setting for it, and the secret keeps out the machine's other users as the proxy's password does.
const credentialsPath = "/credentials/"

// secret is the password of the tunnel's port.
func (t *tunnel) secret() string {
	_, secret, _ := strings.Cut(t.credentials, ":")
	return secret
}

// prepareCredentials drops the real keys that commands would inherit, and sets the variables that the env setting may replace.
func (s *sandbox) prepareCredentials(credentials []wire.Credential) {
	for _, c := range credentials {
		for _, name := range c.Withheld {
			if s.env[name] != "" && !slices.Contains(s.setup.PassEnv, name) {
				s.info.Withheld = append(s.info.Withheld, name)
				delete(s.env, name)
			}
		}
		s.env.set(c.Env...)
	}
}

// addCredentials gives commands the base URL and the placeholder of each credential.
func (s *sandbox) addCredentials() {
	if s.tunnel == nil {
		return
	}
	for _, c := range s.setup.Tunnel.Credentials {
		for _, name := range c.URLVars {
			s.env[name] = "http://" + s.tunnel.address + credentialsPath + s.tunnel.secret() + "/" + c.Name
		}
		for _, name := range c.TokenVars {
			s.env[name] = wire.PlaceholderToken
		}
	}
}

// forCredential turns a request for a credential's base URL into a proxy request for [wire.CredentialsHost],
// and reports whether its path held secret. It leaves any other request as it is.
func (p *proxyRequest) forCredential(secret string) (hasSecret bool) {
	line, headers, _ := bytes.Cut(p.raw, []byte("\n"))
	words := strings.Fields(string(line))
	if len(words) != 3 {
		return false
	}
	var given, rest string
	switch path := words[1]; {
	case strings.HasPrefix(path, credentialsPath):
		given, rest, _ = strings.Cut(strings.TrimPrefix(path, credentialsPath), "/")
	case strings.HasPrefix(path, "/") && strings.HasSuffix(path, ".tgz"):
		rest = wire.NPMCredential + path // npm pack, among others, drops the base URL's path from a tarball's address.
	default:
		return false
	}
	p.target = &url.URL{Scheme: "http", Host: wire.CredentialsHost}
	p.raw = append([]byte(words[0]+" "+p.target.String()+"/"+rest+" "+words[2]+"\r\n"), headers...)
	p.header.Del("Upgrade") // The gateway grants none, so what follows is another request.
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
