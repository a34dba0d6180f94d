package proc

import (
	"net"

	"golang.org/x/sys/unix"
)

// PeerPID returns the process at the other end of conn, or 0 if that is not known.
func PeerPID(conn *net.UnixConn) (pid int) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		pid, _ = unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	})
	return pid
}
