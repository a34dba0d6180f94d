package config

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Listen says where the front doors are.
type Listen struct {
	// HTTP is the address for HTTP and MCP. Port 0 picks a free port.
	HTTP string `mapstructure:"http"`
	// TLSCert is a PEM certificate, which turns on TLS.
	TLSCert string `mapstructure:"tls_cert"`
	// TLSKey is the certificate's private key.
	TLSKey string `mapstructure:"tls_key"`
	// AllowPlainHTTP allows an address beyond loopback without TLS.
	AllowPlainHTTP bool `mapstructure:"allow_plain_http"`
	// AllowedOrigins are the web origins whose pages may call, without wildcards. The console also answers to their hosts.
	AllowedOrigins []string `mapstructure:"allowed_origins"`
	// SSH is the address of the [SSH door](#the-ssh-door). The default is `127.0.0.1:7422` with no file or with
	// `ssh_keys`, else shut.
	//
	// Once loaded, it is empty when the door is shut.
	SSH string `mapstructure:"ssh"`
	// SSHIsDefault is set when the user chose no SSH address, so a free port may replace a busy one.
	SSHIsDefault bool `mapstructure:"-"`
	// PublicURL is where browsers reach the gateway, for the links in notifications. The default is its local address.
	PublicURL string `mapstructure:"public_url"`
}

// normalizeSSHListen gives the SSH door a default address for a serve with no
// configuration file, or if a client lists an SSH key.
func (c *Config) normalizeSSHListen(at keyPath) {
	l := &c.Listen
	hasKeys := func(client Client) bool { return len(client.SSHKeys) > 0 }
	switch {
	case l.SSH != "":
		checkAddress(at, l.SSH)
		if !slices.ContainsFunc(c.Clients, hasKeys) && !slices.ContainsFunc(c.Clients, Client.GetsKey) {
			at.warnf("no client has ssh_keys, so none can come in by SSH")
		}
	case c.File == "" && !c.Run || slices.ContainsFunc(c.Clients, hasKeys):
		l.SSH, l.SSHIsDefault = "127.0.0.1:7422", true
	}
}

func (l *Listen) normalize(at keyPath) {
	l.HTTP = cmp.Or(l.HTTP, "127.0.0.1:7420")
	at.key("tls_cert").resolve(&l.TLSCert)
	at.key("tls_key").resolvePrivate(&l.TLSKey, "the TLS key")
	switch {
	case l.TLSCert != "" && l.TLSKey == "":
		at.key("tls_cert").errorf("needs tls_key beside it")
	case l.TLSCert == "" && l.TLSKey != "":
		at.key("tls_key").errorf("needs tls_cert beside it")
	}
	if host, ok := checkAddress(at.key("http"), l.HTTP); ok && l.TLSCert == "" && !isLoopback(host) {
		if l.AllowPlainHTTP {
			at.key("http").warnf("%s is open to the network without TLS, so tokens travel in the clear: set tls_cert and tls_key", l.HTTP)
		} else {
			at.key("http").errorf("%s is open to the network without TLS, so tokens would travel in the clear: set tls_cert and tls_key, "+
				"or listen.allow_plain_http: true if a proxy or a private network protects them", l.HTTP)
		}
	}
	for i, origin := range l.AllowedOrigins {
		l.AllowedOrigins[i] = normalizeOrigin(at.key("allowed_origins").item(i), origin)
	}
	if l.PublicURL != "" {
		l.PublicURL = normalizeOrigin(at.key("public_url"), l.PublicURL)
	}
}

func normalizeOrigin(at keyPath, origin string) string {
	origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
	if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
		at.errorf("%q is not an origin: write a scheme and a host, such as https://app.example", origin)
	}
	return origin
}

// checkAddress checks an address to listen at. Port 0 asks for any free port.
func checkAddress(at keyPath, address string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		at.errorf("%q is not HOST:PORT with a port from 0 to 65535, such as 127.0.0.1:7420", address)
	}
	return host, err == nil
}

func isLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
