//go:build !linux

package ssh

import "net"

// acknowledge does nothing, since only Linux has TCP_QUICKACK.
func acknowledge(*net.TCPConn) {}
