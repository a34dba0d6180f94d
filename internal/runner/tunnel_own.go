package runner

import (
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

const ownDialTimeout = 5 * time.Second

// An ownServer is a destination inside the sandbox. Programs disagree about what no_proxy covers,
// and a host name in that list would cover every domain that ends in it, so the tunnel connects to
// these itself.
type ownServer struct {
	// addresses are tried in order. There are none if the destination is not the sandbox's.
	addresses []string
	port      string
	// orGateway is set for an IP address, which allow_hosts may list for a server on the gateway's side.
	orGateway bool
}

// findOwnServer reports where in the sandbox a request for target leads. It asks no resolver,
// since a sandbox with no network has none.
func findOwnServer(target *url.URL) ownServer {
	host := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	own := ownServer{port: portOf(target)}
	address, err := netip.ParseAddr(host)
	switch {
	case address.IsUnspecified(), strings.HasSuffix("."+host, ".localhost"):
		own.addresses = []string{"127.0.0.1", "::1"}
	case err != nil && isHostName(host):
		// Debian gives the host's name the address 127.0.1.1.
		own.addresses = append([]string{"127.0.0.1", "127.0.1.1"}, interfaceAddresses()...)
	case err == nil && !address.Is4In6() && (address.IsLoopback() || slices.Contains(interfaceAddresses(), address.String())):
		own.addresses, own.orGateway = []string{host}, true
	}
	return own
}

func portOf(u *url.URL) string {
	if u.Port() == "" {
		return "80"
	}
	return u.Port()
}

func isHostName(host string) bool {
	name, err := os.Hostname()
	short, _, _ := strings.Cut(name, ".")
	return err == nil && (strings.EqualFold(host, name) || strings.EqualFold(host, short))
}

func interfaceAddresses() (addresses []string) {
	all, _ := net.InterfaceAddrs() // Loopback is tried without them.
	for _, address := range all {
		if block, ok := address.(*net.IPNet); ok {
			addresses = append(addresses, block.IP.String())
		}
	}
	return addresses
}

// dial returns nil if nothing listens at any of the addresses.
func (o ownServer) dial() halfCloser {
	for _, address := range o.addresses {
		if conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, o.port), ownDialTimeout); err == nil {
			return conn.(halfCloser)
		}
	}
	return nil
}
