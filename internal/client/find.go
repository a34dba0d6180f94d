package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/state"
)

// A Role says which of the configured clients a command acts as, if none is named.
type Role int

// The roles.
const (
	// Agent is any client but an operator.
	Agent Role = iota
	Operator
	// Anyone is an operator if possible, and else an agent.
	Anyone
)

// A Search describes the gateway and the identity that a command wants.
type Search struct {
	// ConfigFile, if set, wins over the environment and the default state directory.
	ConfigFile string
	// Client names the client to act as, whatever Role says.
	Client string
	Role   Role
	// Sandbox, if set, favours the clients that list it.
	Sandbox string
	// Template, if set, favours the clients that list it.
	Template string
}

type endpoint struct {
	url, token string
	// certFile is the gateway's own certificate, if the configuration names it.
	certFile string
	// presented, if the running gateway has said so, is the DER of the certificate that it last read from that file.
	presented string
}

func (s Search) find() (endpoint, error) {
	if s.ConfigFile != "" {
		return s.fromConfig()
	}
	if address := os.Getenv("SANDGATE_URL"); address != "" {
		return s.fromEnvironment(address)
	}
	return s.fromDefaults()
}

func (s Search) fromConfig() (endpoint, error) {
	cfg, err := RunningConfig(s.ConfigFile)
	if err != nil {
		return endpoint{}, err
	}
	address, addressErr := state.ReadAddress(cfg.StateDir)
	if addressErr != nil {
		// The state directory may be unreadable, as another user's is. It is needed only if the port is not fixed.
		if cfg.Listen.HTTP == "" || strings.HasSuffix(cfg.Listen.HTTP, ":0") {
			return endpoint{}, notRunning(cfg.StateDir, addressErr)
		}
		address.URL = LocalURL(cfg.Listen.HTTP, cfg.Listen.TLSCert != "")
	}
	token, err := s.token(cfg.Clients, cfg.StateDir)
	if fallback := os.Getenv("SANDGATE_TOKEN"); err != nil && s.Client == "" && fallback != "" {
		token, err = fallback, nil
	}
	if errors.Is(err, fs.ErrNotExist) && errors.Is(addressErr, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", errNotRunning, err)
	}
	found := endpoint{url: address.URL, token: token, certFile: cfg.Listen.TLSCert}
	if contact, err := state.ReadContact(cfg.StateDir); err == nil && addressErr == nil {
		found.presented = string(contact.Certificate)
	}
	return found, err
}

// fromEnvironment uses SANDGATE_URL and SANDGATE_TOKEN. It never falls back on a
// stored token, since the URL may be another gateway's.
func (s Search) fromEnvironment(address string) (endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return endpoint{}, fmt.Errorf("SANDGATE_URL is %q: set it to a URL such as http://127.0.0.1:7420", address)
	}
	if s.Client != "" {
		return endpoint{}, errors.New("--client cannot be used with SANDGATE_URL, where SANDGATE_TOKEN says who you are: add --config, or drop one of them")
	}
	token := strings.TrimSpace(os.Getenv("SANDGATE_TOKEN"))
	if token == "" {
		return endpoint{}, errors.New("SANDGATE_URL is set but SANDGATE_TOKEN is not: set both, or use --config")
	}
	return endpoint{url: strings.TrimRight(address, "/"), token: token}, nil
}

func (s Search) fromDefaults() (endpoint, error) {
	defaultDir, err := config.DefaultStateDir()
	if err != nil {
		return endpoint{}, err
	}
	project := runningHere(defaultDir)
	if s.ConfigFile = project.ConfigFile; s.ConfigFile != "" {
		return s.fromConfig()
	}
	dir := project.StateDir
	address, err := state.ReadAddress(dir)
	if err != nil {
		return endpoint{}, fmt.Errorf("%w%s", notRunning(dir, err), runsElsewhere(defaultDir))
	}
	// A run shows its tokens to nobody, so the variable's is another gateway's.
	token := os.Getenv("SANDGATE_TOKEN")
	if token == "" || s.Client != "" || dir != defaultDir {
		token, err = s.token([]config.Client{{Name: "agent"}, {Name: "operator", Operator: true}}, dir)
	}
	return endpoint{url: address.URL, token: token}, err
}

// errNotRunning marks a search that may succeed once the gateway has started.
var errNotRunning = errors.New("no gateway is running")

func notRunning(dir string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w from %s: start `sandgate serve`, or name one with --config, or with SANDGATE_URL and SANDGATE_TOKEN", errNotRunning, dir)
}

// token returns the token of the best candidate whose token this process can read.
func (s Search) token(clients []config.Client, dir string) (string, error) {
	var first error
	for _, c := range s.candidates(clients) {
		token, err := c.Token()
		if err == nil && token == "" {
			token, err = state.ReadToken(dir, c.Name)
		}
		if err == nil {
			return token, nil
		}
		first = cmp.Or(first, err)
	}
	switch {
	case first != nil:
		return "", first
	case s.Client != "":
		return "", fmt.Errorf("no client is named %q: pick one from the configuration's clients", s.Client)
	case s.Role == Operator:
		return "", errors.New("no client is an operator: give one `operator: true` in the configuration")
	default:
		return "", errors.New("every client is an operator: add one that is not, or name one with --client")
	}
}

// candidates returns the clients that fit, best first.
func (s Search) candidates(clients []config.Client) []config.Client {
	fit := slices.DeleteFunc(slices.Clone(clients), func(c config.Client) bool {
		if s.Client != "" {
			return c.Name != s.Client
		}
		return s.Role != Anyone && c.Operator != (s.Role == Operator)
	})
	rank := func(c config.Client) int {
		switch {
		case s.Sandbox != "" && c.Lists(s.Sandbox), s.Template != "" && !c.Operator && c.MayUse(s.Template):
			return 0
		case c.Operator:
			return 1
		default:
			return 2
		}
	}
	slices.SortStableFunc(fit, func(a, b config.Client) int { return rank(a) - rank(b) })
	return fit
}

// LocalURL returns the URL by which this machine reaches a listener on address.
func LocalURL(address string, secure bool) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	if secure {
		return "https://" + address
	}
	return "http://" + address
}

func (e endpoint) certificate() (*x509.Certificate, error) {
	if e.presented != "" {
		return x509.ParseCertificate([]byte(e.presented))
	}
	text, err := os.ReadFile(e.certFile)
	if err != nil {
		return nil, fmt.Errorf("read listen.tls_cert: %w", err)
	}
	block, rest := pem.Decode(text)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, fmt.Errorf("listen.tls_cert: %s holds no PEM certificate", e.certFile)
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("listen.tls_cert: %s: %w", e.certFile, err)
	}
	return leaf, nil
}

// tlsConfig trusts the gateway's own certificate, even if that does not name the
// local address by which the gateway is reached.
func (e endpoint) tlsConfig() (*tls.Config, error) {
	leaf, err := e.certificate()
	if err != nil {
		return nil, err
	}
	trusted := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if e.presented != "" { // It may have expired, and it takes a call to have the gateway load its successor.
		trusted.Time = func() time.Time { return leaf.NotAfter }
	}
	trusted.RootCAs.AddCert(leaf)
	if len(leaf.DNSNames) > 0 {
		trusted.ServerName = strings.Replace(leaf.DNSNames[0], "*", "sandgate", 1)
	} else if len(leaf.IPAddresses) > 0 {
		trusted.ServerName = leaf.IPAddresses[0].String()
	}
	return trusted, nil
}
