package proc

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// KnowsSockets reports whether [DescendantDialed] can ever be true on this system.
const KnowsSockets = true

// DescendantDialed reports whether a descendant of this process holds the client's
// end of the TCP connection from client to server, which are both IPv4 addresses.
func DescendantDialed(client, server netip.AddrPort) bool {
	// An IPv6 socket that dials an IPv4 address, as a JVM's does, is listed in the IPv6 table.
	mapped := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
	}
	socket := findSocket("tcp6", mapped(client), mapped(server))
	if socket == "" {
		socket = findSocket("tcp", client, server)
	}
	if socket == "" {
		return false
	}
	self := os.Getpid()
	descendants := withDescendants(list(), func(p Process) bool { return p.Parent == self })
	return slices.ContainsFunc(descendants, func(p Process) bool { return holds(p.PID, socket) })
}

// findSocket returns the name that /proc/PID/fd gives to an established socket, or "".
func findSocket(table string, local, remote netip.AddrPort) string {
	file, err := os.Open("/proc/self/net/" + table)
	if err != nil {
		return ""
	}
	defer file.Close()
	const established, inodeColumn = "01", 9
	row := " " + tableAddress(local) + " " + tableAddress(remote) + " " + established + " "
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, row) {
			return "socket:[" + strings.Fields(line)[inodeColumn] + "]"
		}
	}
	return ""
}

// tableAddress writes an address as /proc/net/tcp does.
func tableAddress(a netip.AddrPort) string {
	var text []byte
	for words := a.Addr().AsSlice(); len(words) > 0; words = words[4:] {
		text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(words))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}

func holds(pid int, socket string) bool {
	descriptors, _ := os.ReadDir(Path(pid, "fd"))
	for _, fd := range descriptors {
		if target, _ := os.Readlink(Path(pid, "fd/"+fd.Name())); target == socket {
			return true
		}
	}
	return false
}
