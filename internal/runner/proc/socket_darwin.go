package proc

import "net/netip"

// KnowsSockets reports whether [DescendantDialed] can ever be true on this system.
const KnowsSockets = false

// DescendantDialed reports false: macOS shows another process's sockets only through libproc.
func DescendantDialed(_, _ netip.AddrPort) bool { return false }

// Listens reports false, for the same reason.
func Listens(netip.AddrPort, func(Process) bool) bool { return false }
