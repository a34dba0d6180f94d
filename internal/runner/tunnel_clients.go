package runner

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// A forge is a Git host, such as GitHub, that git and gh reach through the tunnel.
type forge struct {
	// url is the one that users write, and proxied is the plain HTTP one that git requests from the
	// proxy. Both end in a slash.
	url, proxied url.URL
}

// openTunnel starts the tunnel, if the gateway offers one, and points commands at it.
func (s *sandbox) openTunnel(session *currentSession) {
	offer := s.setup.Tunnel
	if offer == nil {
		return
	}
	s.prepareCredentials(offer.Credentials)
	var err error
	if s.tunnel, err = newTunnel(session, offer.Forges); err != nil {
		s.warn("forges, APIs and allowed hosts cannot be reached, since the runner cannot listen on loopback: %v", err)
		return
	}
	s.info.TunnelAddress = s.tunnel.address
	if offer.Proxy {
		proxy := s.tunnel.proxyURL()
		direct := strings.Trim("localhost,127.0.0.1,::1,0.0.0.0,"+s.env.noProxy(), ",")
		for name, value := range map[string]string{"http_proxy": proxy, "https_proxy": proxy, "no_proxy": direct} {
			s.env[name], s.env[strings.ToUpper(name)] = value, value
		}
	}
	if len(offer.Forges) == 0 {
		return
	}
	if s.dir == "" {
		s.warn("git and gh cannot reach the forges, since there is no directory for their settings")
		return
	}
	s.addForges(offer.Forges)
	s.configureGH()
}

// noProxy is the list of hosts that git would dial directly.
func (e environment) noProxy() string { return cmp.Or(e["no_proxy"], e["NO_PROXY"]) }

func (s *sandbox) addForges(urls []string) {
	direct := s.env.with(s.setup.Env...).noProxy()
	if direct == "*" {
		s.warn("no_proxy is *, so git cannot reach the forges: list hosts in it instead")
	}
	for _, text := range urls {
		u, err := url.Parse(strings.TrimSuffix(text, "/") + "/")
		if err != nil {
			s.warn("a forge cannot be reached: %v", err)
			continue
		}
		f := forge{url: *u, proxied: *u}
		f.proxied.Scheme = "http"
		// git-lfs never uses a proxy for loopback, whatever no_proxy says.
		if noProxyCovers(direct+",localhost,127.0.0.0/8,::1", u.Hostname()) {
			f.proxied.Host = strings.TrimSuffix(wire.AliasOf(u.Hostname())+":"+u.Port(), ":")
		}
		s.forges = append(s.forges, f)
		s.info.GitGate = append(append(s.info.GitGate, f.spellings()...), f.proxied.String())
	}
}

func splitNoProxy(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
}

// noProxyCovers reports whether a no_proxy list covers host.
func noProxyCovers(list, host string) bool {
	address, _ := netip.ParseAddr(host)
	return slices.ContainsFunc(splitNoProxy(list), func(entry string) bool {
		block, _ := netip.ParsePrefix(entry)
		return block.Contains(address) || strings.HasSuffix("."+strings.ToLower(host), "."+strings.Trim(entry, ".[]"))
	})
}

// spellings returns the ways in which the start of a repository's URL on the forge is written.
func (f forge) spellings() []string {
	host := strings.TrimSuffix(f.url.Host, ":"+f.url.Port())
	spellings := []string{
		f.url.String(), "git@" + host + ":", "git@" + host + ":/",
		"ssh://git@" + host + "/", "ssh://git@" + host + ":22/", "git+ssh://git@" + host + "/",
	}
	if name := f.proxied.Hostname(); name != f.url.Hostname() {
		spellings = append(spellings, "https://"+name+"/") // as gh repo clone writes it
	}
	return spellings
}

// proxiedForges lists, with spaces between them, the URLs to which git rewrites those of the forges.
func (s *sandbox) proxiedForges() string {
	var urls []string
	for _, f := range s.forges {
		urls = append(urls, f.proxied.String())
	}
	return strings.Join(urls, " ")
}

// configureGitProxy rewrites every form of a forge's URL to plain HTTP through the tunnel, so that
// the gateway can inspect the requests. The path is kept, since gh finds the repository by it.
func (s *sandbox) configureGitProxy(set func(section, key, value string)) {
	for _, f := range s.forges {
		plain := f.proxied.String()
		for _, spelling := range f.spellings() {
			set(fmt.Sprintf("url %q", plain), "insteadOf", spelling)
		}
		set(fmt.Sprintf("http %q", plain), "proxy", "http://"+s.tunnel.address)
		// Use a header: git would store a password from the proxy's URL in the user's credential helper.
		set(fmt.Sprintf("http %q", plain), "extraHeader", "Proxy-Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(s.tunnel.credentials)))
	}
}

func (s *sandbox) ghDir() string { return filepath.Join(s.dir, "gh") }

// ghHosts lists the forges as gh finds them in a repository's remotes.
func (s *sandbox) ghHosts() (hosts []string) {
	for _, f := range s.forges {
		if host := f.proxied.Hostname(); !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (s *sandbox) configureGH() {
	if err := s.writeGHConfig(); err != nil {
		s.warn("gh cannot reach the forges: %v", err)
		return
	}
	s.env["GH_CONFIG_DIR"], s.env["GH_NO_UPDATE_NOTIFIER"] = s.ghDir(), "1"
	s.info.GHGate = true
	hosts := s.ghHosts()
	for _, host := range hosts {
		variable := "GH_TOKEN"
		if host != "github.com" {
			variable = "GH_ENTERPRISE_TOKEN"
			if len(hosts) == 1 { // With GH_HOST, gh ignores the remotes on other hosts.
				s.env["GH_HOST"] = host
			}
		}
		s.env[variable] = cmp.Or(s.env[variable], wire.PlaceholderToken)
	}
}

func (s *sandbox) writeGHConfig() error {
	if len(s.forges) == 0 {
		return nil
	}
	if err := os.MkdirAll(s.ghDir(), 0o700); err != nil {
		return err
	}
	socket, err := s.tunnel.listenIn(s.dir)
	if err != nil {
		return err
	}
	var hosts []byte
	for _, host := range s.ghHosts() {
		hosts = fmt.Appendf(hosts, "%q:\n  oauth_token: %s\n", host, wire.PlaceholderToken)
	}
	settings := fmt.Appendf(nil, "version: \"1\"\ngit_protocol: https\nhttp_unix_socket: %q\n", socket)
	return errors.Join(
		os.WriteFile(filepath.Join(s.ghDir(), "config.yml"), settings, 0o600),
		os.WriteFile(filepath.Join(s.ghDir(), "hosts.yml"), hosts, 0o600),
	)
}
