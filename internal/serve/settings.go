package serve

import (
	"fmt"
	"strings"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/quote"
)

// clientSettings returns what a user pastes into an agent. It shows only tokens
// that the gateway generated, and never an operator's: whoever can read the log
// must not be able to unlock.
func (s *server) clientSettings() (string, error) {
	var b strings.Builder
	url := s.address.URL
	fmt.Fprintf(&b, "Sandgate is listening on %s\n", url)
	for _, c := range s.config.Clients {
		if c.Operator {
			continue
		}
		token, err := s.tokenForSettings(c)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&b, `
Client %q, for an MCP client:

  {"mcpServers": {"sandgate": {"type": "http", "url": "%s/mcp",
    "headers": {"Authorization": "Bearer %s"}}}}

and for a shell or a program elsewhere:

  export SANDGATE_URL=%[2]s SANDGATE_TOKEN=%[3]s
`, c.Name, url, token)
		b.WriteString(s.dockerSettings(c))
		examples, err := s.sshSettings(c)
		if err != nil {
			return "", err
		}
		b.WriteString(examples)
	}
	fmt.Fprintf(&b, "\nThe console is at %s/ui/, and this signs an operator in:\n\n  %s\n", url, ConsoleCommand(s.config))
	if len(s.config.Sandboxes) > 0 {
		sandbox := s.config.Sandboxes[0].Name
		if s.config.File != "" {
			sandbox = quote.Words("--config", s.config.File, sandbox)
		}
		fmt.Fprintf(&b, `
On this machine:

  sandgate exec %s -- git status
  sandgate unlock %[1]s --for 30m
`, sandbox)
	}
	return b.String(), nil
}

// ConsoleCommand returns the command line that opens the console of the gateway with this configuration.
func ConsoleCommand(cfg *config.Config) string {
	if cfg.File == "" {
		return "sandgate console"
	}
	return "sandgate console " + quote.Words("--config", cfg.File)
}

// tokenForSettings returns c's generated token, or else shell text that reads its own.
func (s *server) tokenForSettings(c config.Client) (string, error) {
	switch {
	case c.TokenEnv != "":
		return "${" + c.TokenEnv + "}", nil
	case c.TokenFile != "":
		return "$(cat " + quote.Words(c.TokenFile) + ")", nil
	default:
		return s.dir.Token(c.Name)
	}
}
