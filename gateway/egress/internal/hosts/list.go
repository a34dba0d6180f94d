package hosts

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/config"
)

// A List is a sandbox's allow_hosts.
type List []config.Host

// Allows reports whether host, a name or an address, is listed with this port.
func (l List) Allows(host string, port uint16) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	address, notAddress := netip.ParseAddr(host)
	return slices.ContainsFunc(l, func(h config.Host) bool {
		switch {
		case port == 0, h.Port != port && (h.Port != 0 || port != 80 && port != 443):
			return false
		case notAddress == nil:
			return h.Addresses.Contains(address.Unmap())
		case strings.HasPrefix(h.Name, "*."):
			return strings.HasSuffix(host, h.Name[1:]) && plainName(host)
		}
		return h.Name != "" && h.Name == host
	})
}

func plainName(host string) bool {
	return len(host) <= 253 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

// allowsAddress reports whether an allowed name may resolve to address: a public or a listed one.
func (l List) allowsAddress(address netip.Addr) bool {
	return isPublic(address) || slices.ContainsFunc(l, func(h config.Host) bool { return h.Addresses.Contains(address) })
}

// reserved are the ranges that netip calls global, though they lead to no public host.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT and overlay networks
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

// nat64 addresses lead to the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}
