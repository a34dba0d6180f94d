package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"os"
	"runtime"
)

// Forward asks for a TCP connection to the sandbox's loopback. The runner answers with Event.Opened.
// Input then goes to the port, and what the port sends comes as Event.Data, up to an Event.EOF.
type Forward struct {
	// Addresses are tried in order.
	Addresses []netip.Addr
	Port      uint16
	// GatewayNetwork is the gateway's [NetworkID].
	GatewayNetwork string
}

// NetworkID returns a text that is the same for all processes that share a loopback, or "" if it cannot tell.
func NetworkID() string {
	var id string
	if runtime.GOOS == "linux" {
		boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
		namespace, _ := os.Readlink("/proc/self/ns/net")
		if len(boot) == 0 || namespace == "" {
			return ""
		}
		id = string(boot) + namespace
	} else if id, _ = os.Hostname(); id == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}
