package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/sandgate/sandgate/internal/valid"
)

// readToken reads a token from the variable or, if none is named, the file.
func readToken(owner, variable, file, remedy string) (string, error) {
	token, source := os.Getenv(variable), "the variable "+variable+" (token_env)"
	if variable == "" {
		data, err := readFile(file)
		if err != nil {
			return "", fmt.Errorf("%s: read token_file: %w", owner, err)
		}
		token, source = string(data), file+" (token_file)"
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", fmt.Errorf("%s: %s is unset or empty: %s", owner, source, remedy)
	}
	if !valid.Token(token) {
		return "", fmt.Errorf("%s: %s must hold one token of printable ASCII, with no spaces", owner, source)
	}
	return token, nil
}

// normalizeToken checks the token_env and token_file of a client, a forge or a credential.
func normalizeToken(at keyPath, variable string, file *string, tokens uniqueSet) {
	at.key("token_file").resolvePrivate(file, "a token file")
	switch {
	case variable != "" && *file != "":
		at.key("token_file").errorf("set token_env or token_file, not both")
	case *file != "":
		tokens.add(at.key("token_file"), *file)
	case variable == "":
	case !valid.EnvName(variable):
		// The value is not repeated: it may be the token itself.
		at.key("token_env").errorf("must be the name of a variable, such as AGENT_TOKEN")
	default:
		tokens.add(at.key("token_env"), variable)
	}
}
