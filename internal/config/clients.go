package config

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/sandgate/sandgate/internal/valid"
)

// A Client is an agent or an operator. One with neither TokenEnv nor TokenFile
// gets a generated token, which is kept in the state directory.
type Client struct {
	Name      string   `mapstructure:"name"`
	TokenEnv  string   `mapstructure:"token_env"`
	TokenFile string   `mapstructure:"token_file"`
	Operator  bool     `mapstructure:"operator"`
	Sandboxes []string `mapstructure:"sandboxes"`
	// Templates are globs of those that the client may create sandboxes from.
	Templates []string `mapstructure:"templates"`
	// SSHKeys are public keys, each as its line in a .pub file.
	SSHKeys []string `mapstructure:"ssh_keys"`
	// DockerSocket is where the Docker door listens. Whoever opens it is this client.
	DockerSocket string `mapstructure:"docker_socket"`
}

// Token reads the client's token from its variable or file. It returns "" when
// the client names neither. Load reads no tokens, so a command such as
// sandgate exec needs access only to its own.
func (c Client) Token() (string, error) {
	if c.TokenEnv+c.TokenFile == "" {
		return "", nil
	}
	return readToken(fmt.Sprintf("client %q", c.Name), c.TokenEnv, c.TokenFile, "put a token in it, or remove the key to have one generated")
}

// MayUse reports whether the client may create sandboxes from template.
func (c Client) MayUse(template string) bool { return c.Operator || matchesAny(c.Templates, template) }

// Lists reports whether a name or glob in c.Sandboxes matches sandbox.
func (c Client) Lists(sandbox string) bool { return matchesAny(c.Sandboxes, sandbox) }

func (c *Config) normalizeClients(at keyPath) {
	sandboxes := c.sandboxNames()
	if len(c.Clients) == 0 {
		c.Clients = []Client{{Name: "agent", Sandboxes: sandboxes, Templates: c.templateNames()}, {Name: "operator", Operator: true}}
		c.Clients[0].DockerSocket = c.defaultSocket(at)
		return
	}
	names, tokens, sockets, keys := uniqueSet{}, uniqueSet{}, uniqueSet{}, uniqueSet{}
	for i := range c.Clients {
		client, at := &c.Clients[i], at.item(i)
		names.addName(at.key("name"), client.Name)
		normalizeToken(at, client.TokenEnv, &client.TokenFile, tokens)
		client.normalizeSocket(at.key("docker_socket"), sockets)
		client.checkKeys(at.key("ssh_keys"), keys)
		client.checkSandboxes(at.key("sandboxes"), sandboxes, len(c.Templates) > 0)
		checkNames(at.key("templates"), "template", client.Templates, c.templateNames())
	}
}

// checkSandboxes checks the client's list of sandboxes. With onDemand, a name that
// is not known is only a warning, since a template may create it later.
func (c *Client) checkSandboxes(at keyPath, known []string, onDemand bool) {
	if len(c.Sandboxes)+len(c.Templates) == 0 && !c.Operator {
		at.warnf("client %q lists no sandboxes, so it can reach none", c.Name)
	}
	for i, name := range c.Sandboxes {
		if onDemand && valid.Name(name) && !slices.Contains(known, name) {
			at.item(i).warnf("no sandbox in the configuration is named %q, so client %q will reach whichever is made under that name", name, c.Name)
			known = append(slices.Clip(known), name)
		}
	}
	checkNames(at, "sandbox", c.Sandboxes, known)
}

func (c *Config) sandboxNames() (names []string) {
	for _, s := range c.Sandboxes {
		names = append(names, s.Name)
	}
	return names
}

// checkNames checks that each entry is a valid glob, and that one with no wildcard is among known.
func checkNames(at keyPath, kind string, globs, known []string) {
	for i, name := range globs {
		if _, err := path.Match(name, ""); err != nil {
			at.item(i).errorf("%q is not a valid glob", name)
		} else if !strings.ContainsAny(name, "*?[") && !slices.Contains(known, name) {
			at.item(i).errorf("no %s is named %q; there are: %s", kind, name, strings.Join(known, ", "))
		}
	}
}

// maxSocketPath leaves room for the NUL that ends a Unix socket's address.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

func (c *Client) normalizeSocket(at keyPath, sockets uniqueSet) {
	if c.DockerSocket == "" {
		return
	}
	if scheme, _, isURL := strings.Cut(c.DockerSocket, "://"); isURL {
		at.errorf("must be the path of a Unix socket: leave out %s://", scheme)
		return
	}
	at.resolvePrivate(&c.DockerSocket, "a client's Docker socket")
	sockets.add(at, c.DockerSocket)
	if len(c.DockerSocket) > maxSocketPath {
		at.errorf("%s is too long: a socket's path has at most %d bytes, and this has %d", c.DockerSocket, maxSocketPath, len(c.DockerSocket))
	}
}

// defaultSocket returns the Docker socket of a gateway that has no configuration file.
// If the path would be too long, it warns and returns "", so that the other doors still open.
func (c *Config) defaultSocket(at keyPath) string {
	if c.File != "" {
		return ""
	}
	path := filepath.Join(c.StateDir, "agent.sock")
	if len(path) > maxSocketPath {
		at.warnf("the Docker door stays shut, since %s is over the %d bytes of a socket's path: set SANDGATE_STATE_DIR to a shorter one", path, maxSocketPath)
		return ""
	}
	return path
}

const minRSABits = 2048

// PublicKeys returns the keys that the client lists for the SSH door.
func (c Client) PublicKeys() ([]ssh.PublicKey, error) {
	var keys []ssh.PublicKey
	for i, line := range c.SSHKeys {
		key, err := parsePublicKey(line)
		if err != nil {
			return nil, fmt.Errorf("client %q: ssh_keys[%d]: %w", c.Name, i, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// GetsKey reports whether the gateway generates the client's SSH key, as it does
// for an agent that names no credential of its own.
func (c Client) GetsKey() bool {
	return !c.Operator && c.TokenEnv == "" && c.TokenFile == "" && len(c.SSHKeys) == 0
}

func (c *Client) checkKeys(at keyPath, taken uniqueSet) {
	for i, line := range c.SSHKeys {
		if key, err := parsePublicKey(line); err != nil {
			at.item(i).errorf("%v", err)
		} else {
			taken.add(at.item(i), ssh.FingerprintSHA256(key))
		}
	}
}

// parsePublicKey reads a line of a .pub file. Its errors never quote line, which may be a private key.
func parsePublicKey(line string) (ssh.PublicKey, error) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if strings.Contains(line, "PRIVATE KEY-----") {
		return nil, errors.New("is a private key: give the line in its .pub file")
	}
	if strings.ContainsAny(line, "\r\n") {
		return nil, errors.New("has several lines: give each key its own list item, on one line")
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return nil, errors.New("is not a public key: give the text of a .pub file, such as ssh-ed25519 AAAA... laptop")
	}
	if len(options) > 0 {
		return nil, errors.New("has options before the key, which would not be enforced: remove them")
	}
	plain, ok := key.(ssh.CryptoPublicKey)
	if !ok {
		return nil, errors.New("is a certificate: give the plain public key")
	}
	if rsaKey, ok := plain.CryptoPublicKey().(*rsa.PublicKey); key.Type() == "ssh-dss" || ok && rsaKey.N.BitLen() < minRSABits {
		return nil, errors.New("is too weak a key: make another with ssh-keygen -t ed25519")
	}
	return key, nil
}
