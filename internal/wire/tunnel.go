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
}

// TunnelStreams is how many connections a runner carries at once. More wait their turn.
const TunnelStreams = 128

// AliasOf returns the name for a forge's host where git or git-lfs would dial the real one directly.
func AliasOf(host string) string { return strings.ReplaceAll(host, ":", "-") + ".sandgate.invalid" }
