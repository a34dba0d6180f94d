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
	self := os.Getpid()
	return allHeld(func(p Process) bool { return p.Parent == self }, slices.Concat(
		findSockets("tcp6", established, tableAddress(mapped(server)), mapped(client)),
		findSockets("tcp", established, tableAddress(server), client),
	))
}

// Listens reports whether a connection to address would reach a process that matches, or a descendant of one, and could reach no other.
func Listens(address netip.AddrPort, match func(Process) bool) bool {
	any4, any6 := netip.AddrPortFrom(netip.IPv4Unspecified(), address.Port()), netip.AddrPortFrom(netip.IPv6Unspecified(), address.Port())
	if address.Addr().Is6() {
		return allHeld(match, findSockets("tcp6", listening, "", address, any6))
	}
	return allHeld(match, slices.Concat(
		findSockets("tcp", listening, "", address, any4),
		findSockets("tcp6", listening, "", mapped(address), mapped(any4), any6),
	))
}

func mapped(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
}

// allHeld reports whether there are sockets, and each is held by a process that matches, or a descendant of one.
func allHeld(match func(Process) bool, sockets []string) bool {
	if len(sockets) == 0 {
		return false
	}
	descendants := withDescendants(list(), match)
	for _, socket := range sockets {
		if !slices.ContainsFunc(descendants, func(p Process) bool { return holds(p.PID, socket) }) {
			return false
		}
	}
	return true
}

// The states of a socket, as /proc/net/tcp writes them.
const established, listening = "01", "0A"

// findSockets returns the names that /proc/PID/fd gives to the sockets in a state, at one of the local addresses.
// remote is as the table writes it, or "" for any.
func findSockets(table, state, remote string, locals ...netip.AddrPort) (sockets []string) {
	file, err := os.Open("/proc/self/net/" + table)
	if err != nil {
		return nil
	}
	defer file.Close()
	var wanted []string
	for _, local := range locals {
		wanted = append(wanted, tableAddress(local))
	}
	const localColumn, remoteColumn, stateColumn, inodeColumn = 1, 2, 3, 9
	for lines := bufio.NewScanner(file); lines.Scan(); {
		row := strings.Fields(lines.Text())
		if len(row) > inodeColumn && row[stateColumn] == state && slices.Contains(wanted, row[localColumn]) && (remote == "" || row[remoteColumn] == remote) {
			sockets = append(sockets, "socket:["+row[inodeColumn]+"]")
		}
	}
	return sockets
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
