package quickack

import (
	"net"
	"syscall"
)

// Now sends the ACK that the kernel would delay. The kernel soon goes back to
// delaying, so call it after each read.
func Now(socket *net.TCPConn) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
