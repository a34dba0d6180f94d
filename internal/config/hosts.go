package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// A Host is one thing that allow_hosts lets a sandbox reach. It has a Name or Addresses.
type Host struct {
	// Name is in lower case. One that starts with "*." stands for the names below the rest.
	Name      string
	Addresses netip.Prefix
	// Port is zero for 80 and 443.
	Port uint16
}

// hostPresets are the hosts from which each package manager downloads.
var hostPresets = map[string]string{
	"npm":      "registry.npmjs.org registry.yarnpkg.com",
	"pypi":     "pypi.org files.pythonhosted.org",
	"go":       "proxy.golang.org sum.golang.org",
	"cargo":    "index.crates.io static.crates.io crates.io",
	"maven":    "repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org",
	"rubygems": "rubygems.org index.rubygems.org",
	"apt":      "deb.debian.org security.debian.org archive.ubuntu.com *.archive.ubuntu.com security.ubuntu.com ports.ubuntu.com",
}

var hostName = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// ParseHosts reads entries of allow_hosts, and expands the presets among them.
func ParseHosts(entries ...string) ([]Host, error) {
	var hosts []Host
	for _, entry := range entries {
		entry = strings.ToLower(entry)
		if preset, ok := hostPresets[entry]; ok {
			for name := range strings.FieldsSeq(preset) {
				hosts = append(hosts, Host{Name: name})
			}
			continue
		}
		host, err := parseHost(entry)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func parseHost(entry string) (host Host, err error) {
	if strings.Contains(entry, "://") || strings.Contains(entry, "@") {
		return host, errors.New("write the host alone, such as example.com or example.com:8443, with no scheme, user or path")
	}
	name := entry
	if before, port, err := net.SplitHostPort(entry); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return host, fmt.Errorf("the port in %q must be a number from 1 to 65535", entry)
		}
		name, host.Port = before, uint16(number)
	}
	if address, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil && address.Zone() == "" {
		host.Addresses = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return host, nil
	}
	if host.Addresses, err = netip.ParsePrefix(name); err == nil {
		return host, nil
	}
	host.Name = strings.TrimSuffix(name, ".")
	// A single word is more often a misspelt preset than a host.
	if !hostName.MatchString(host.Name) || !strings.Contains(entry, ".") && host.Port == 0 {
		return host, fmt.Errorf("%q is not a preset (npm, pypi, go, cargo, maven, rubygems, apt), a name (example.com, *.example.com, mirror:443), an address or a range (10.1.0.0/16)", entry)
	}
	return host, nil
}

func (s *Sandbox) checkAllowHosts(at keyPath) {
	for i, entry := range s.AllowHosts {
		if _, err := ParseHosts(entry); err != nil {
			at.item(i).errorf("%v", err)
		}
	}
}
