package wire

import "strings"

// A Tunnel asks a runner to carry its commands' HTTP to the gateway. Each
// connection becomes a stream that the runner opens, with plain HTTP/1.1 on it:
// proxy requests from git and other clients, and bare paths from gh.
type Tunnel struct {
	// Forges are the URLs that git and gh reach through the tunnel.
	Forges []string
	// Proxy asks for the usual proxy variables.
	Proxy bool
	// Credentials are the APIs to whose requests the gateway adds a token.
	Credentials []Credential
}

// A Credential tells a runner which variables lead commands to one API.
type Credential struct {
	Name string
	// URLVars get the base URL, and TokenVars get PlaceholderToken.
	URLVars, TokenVars []string
	// Withheld are the variables that would hold the real token.
	Withheld []string
	// Env holds NAME=VALUE entries that the API's clients also need.
	Env []string
}

const (
	// CredentialsHost is where a runner sends the requests for a base URL, as /NAME/PATH.
	CredentialsHost = "credentials.sandgate.invalid"
	// NPMCredential names the credential for an npm registry.
	NPMCredential = "npm"
	// PlaceholderToken keeps a program from asking for a login. The gateway replaces it.
	PlaceholderToken = "sandgate-placeholder"
)

// TunnelStreams is how many connections a runner carries at once. More wait their turn.
const TunnelStreams = 128

// AliasOf returns the name for a forge's host where git or git-lfs would dial the real one directly.
func AliasOf(host string) string { return strings.ReplaceAll(host, ":", "-") + ".sandgate.invalid" }

// GitGlobalSuffix, after the value of GIT_CONFIG_SYSTEM, names a file that includes both the system's
// and the user's git settings. It can be GIT_CONFIG_GLOBAL for a program that turns off the system's.
const GitGlobalSuffix = ".global"
