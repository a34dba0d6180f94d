package config

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// A Client is an agent or an operator. One with neither TokenEnv nor TokenFile
// gets a generated token, which is kept in the state directory.
type Client struct {
	Name      string   `mapstructure:"name"`
	TokenEnv  string   `mapstructure:"token_env"`
	TokenFile string   `mapstructure:"token_file"`
	Operator  bool     `mapstructure:"operator"`
	Sandboxes []string `mapstructure:"sandboxes"`
	// SSHKeys are public keys, each as its line in a .pub file.
	SSHKeys []string `mapstructure:"ssh_keys"`
	// DockerSocket is where the Docker door listens. Whoever opens it is this client.
	DockerSocket string `mapstructure:"docker_socket"`
}

// Token reads the client's token from its variable or file. It returns "" when
// the client names neither. Loading does not read tokens, so a thin client
// needs only its own.
func (c Client) Token() (string, error) {
	var token, source string
	switch {
	case c.TokenEnv != "":
		token, source = os.Getenv(c.TokenEnv), "the variable "+c.TokenEnv+" (token_env)"
	case c.TokenFile != "":
		data, err := readFile(c.TokenFile)
		if err != nil {
			return "", fmt.Errorf("client %q: read token_file: %w", c.Name, err)
		}
		token, source = string(data), c.TokenFile+" (token_file)"
	default:
		return "", nil
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", fmt.Errorf("client %q: %s is unset or empty: put a token in it, or remove the key to have one generated", c.Name, source)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("client %q: %s must hold one token of printable ASCII, with no spaces", c.Name, source)
	}
	return token, nil
}

func (c *Config) settleClients(at place) {
	var sandboxes []string
	for _, s := range c.Sandboxes {
		sandboxes = append(sandboxes, s.Name)
	}
	if len(c.Clients) == 0 {
		c.Clients = []Client{{Name: "agent", Sandboxes: sandboxes}, {Name: "operator", Operator: true}}
		c.Clients[0].DockerSocket = c.defaultSocket(at)
		return
	}
	names, tokens := claims{}, claims{}
	sockets := claims{}
	keys := claims{}
	for i := range c.Clients {
		client, at := &c.Clients[i], at.item(i)
		names.claimName(at.key("name"), client.Name)
		client.settleToken(at, tokens)
		client.settleSocket(at.key("docker_socket"), sockets)
		client.checkKeys(at.key("ssh_keys"), keys)
		client.checkSandboxes(at.key("sandboxes"), sandboxes)
	}
}

func (c *Client) settleToken(at place, tokens claims) {
	at.key("token_file").resolvePrivate(&c.TokenFile, "a token file")
	switch {
	case c.TokenEnv != "" && c.TokenFile != "":
		at.key("token_file").fail("set token_env or token_file, not both")
	case c.TokenFile != "":
		tokens.claim(at.key("token_file"), c.TokenFile)
	case c.TokenEnv == "":
	case !isEnvName(c.TokenEnv):
		// The value is not repeated: it may be the token itself.
		at.key("token_env").fail("must be the name of a variable, such as AGENT_TOKEN")
	default:
		tokens.claim(at.key("token_env"), c.TokenEnv)
	}
}

func (c *Client) checkSandboxes(at place, known []string) {
	if len(c.Sandboxes) == 0 && !c.Operator {
		at.warn("client %q lists no sandboxes, so it can reach none", c.Name)
	}
	for i, name := range c.Sandboxes {
		if _, err := path.Match(name, ""); err != nil {
			at.item(i).fail("%q is not a valid glob", name)
		} else if !strings.ContainsAny(name, "*?[") && !slices.Contains(known, name) {
			at.item(i).fail("no sandbox is named %q; there are: %s", name, strings.Join(known, ", "))
		}
	}
}
