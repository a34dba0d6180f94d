// Package valid checks the spelling of names and tokens.
package valid

import (
	"regexp"
	"strings"
)

// NameRule says in words what [Name] accepts, for an error message.
const NameRule = "use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit"

var (
	name    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Name reports whether s can name a sandbox, a template or a client.
func Name(s string) bool { return len(s) <= 128 && name.MatchString(s) }

// EnvName reports whether s can name an environment variable.
func EnvName(s string) bool { return envName.MatchString(s) }

// Token reports whether s has only printable ASCII and no spaces, as a word in an HTTP header must.
func Token(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
