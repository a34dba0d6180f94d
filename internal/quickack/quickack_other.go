//go:build !linux

package quickack

import "net"

// Now does nothing, since only Linux has TCP_QUICKACK.
func Now(*net.TCPConn) {}
