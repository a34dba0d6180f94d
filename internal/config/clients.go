package config

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/internal/valid"
)

// A Client is an agent or an operator. One with neither TokenEnv nor TokenFile
// gets a generated token, which is kept in the state directory.
type Client struct {
	// Name is the client's name. It is required.
	Name string `mapstructure:"name"`
	// TokenEnv is the variable that holds its token. The default is a generated token.
	TokenEnv string `mapstructure:"token_env"`
	// TokenFile is a file that holds the token instead.
	TokenFile string `mapstructure:"token_file"`
	// Operator lets it reach everything, lock, unlock, approve and register.
	Operator bool `mapstructure:"operator"`
	// Sandboxes are names or globs of the sandboxes that it reaches. The first is its default. Globs skip sandboxes that
	// other clients added.
	Sandboxes []string `mapstructure:"sandboxes"`
	// Templates are names or globs of the templates that it may use.
	Templates []string `mapstructure:"templates"`
	// SSHKeys are public keys, each the line of a `.pub` file.
	SSHKeys []string `mapstructure:"ssh_keys"`
	// DockerSocket is the path of its [Docker door](#the-docker-door). Whoever can open it is this client.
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
