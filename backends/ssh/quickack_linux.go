package ssh

import (
	"net"
	"syscall"
)

// acknowledge sends the ACK that the kernel would delay. While it sets up a
// session, sshd holds back small packets until its last one is acknowledged.
func acknowledge(socket *net.TCPConn) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
