package confine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/sandgate/sandgate/internal/wire"
)

// The versions of Landlock that first control each thing.
const (
	abiRefer       = 2
	abiTruncate    = 3
	abiTCP         = 4
	abiScopes      = 6
	abiUnixSockets = 9
)

const (
	readRights  landlock.AccessFSSet = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	fileRights  landlock.AccessFSSet = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	writeRights landlock.AccessFSSet = ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym | deviceRights
	// deviceRights are never granted: a device file would be a way to the disk.
	deviceRights landlock.AccessFSSet = ll.AccessFSMakeChar | ll.AccessFSMakeBlock

	scopes landlock.ScopedSet = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
)

// devices are the files in /dev that ordinary programs open. terminals are needed to create ttys.
const (
	devices   = "null zero full random urandom tty"
	terminals = "ptmx pts"
)

// landlockABI is the kernel's version of Landlock, or 0 if it has none.
func landlockABI() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

// grant allows rights at each path that exists.
func grant(rights landlock.AccessFSSet, paths ...string) (rules []landlock.Rule) {
	rights &^= deviceRights
	if landlockABI() < abiRefer {
		rights &^= ll.AccessFSRefer // If asked for an unsupported right, the library would enforce nothing.
	}
	for _, path := range paths {
		if isDir(path) {
			rules = append(rules, landlock.PathAccess(rights, path))
		} else if exists(path) {
			rules = append(rules, landlock.PathAccess(rights&fileRights, path))
		}
	}
	return rules
}

// gapBefore returns text if the kernel's Landlock is older than version.
func gapBefore(version int, text string) []string {
	if landlockABI() < version {
		return []string{text}
	}
	return nil
}

func writeGaps() []string {
	return slices.Concat(
		gapBefore(abiRefer, "before Linux 5.19, Landlock lets no file be renamed or linked into another directory"),
		gapBefore(abiTruncate, "before Linux 6.2, Landlock does not stop the truncation of files outside the writable directories"),
	)
}

// RestrictWrites lets this process, and all that it starts from now on, write only to harmless
// devices and under the paths in given and listed. It creates the paths in listed that are missing.
// gaps describes what this kernel cannot enforce.
func RestrictWrites(given, listed []string) (gaps []string, err error) {
	if landlockABI() == 0 {
		return nil, errors.New("the kernel has no Landlock (Linux 5.13 or later), or a seccomp profile blocks it")
	}
	paths := slices.Concat(given, joinEach("/dev", devices+" "+terminals+" shm"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
	writable := resolve(slices.Concat(paths, listed)...)
	for _, path := range listed {
		end, _, err := followTrustedLinks(path, writable)
		if err == nil {
			err = mkdirIfMissing(end)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, end)
	}
	return writeGaps(), landlock.Config{HandledAccessFS: writeRights}.BestEffort().Restrict(grant(writeRights, paths...)...)
}

// blockHostSockets blocks the Unix sockets that namespaces leave reachable: those in a shared
// directory and, on the host's network, the abstract ones.
func (v *view) blockHostSockets() (gaps []string, err error) {
	gaps = gapBefore(abiUnixSockets, "this kernel lets commands reach a Unix socket that the host puts in the workspace or another directory that they see")
	if v.HostNetwork {
		gaps = append(gaps, gapBefore(abiScopes, "with network: host and no Landlock of Linux 6.12 or later, commands can reach the host's abstract Unix sockets")...)
	}
	if landlockABI() < abiScopes {
		return gaps, nil
	}
	config := landlock.Config{HandledAccessFS: ll.AccessFSRefer | ll.AccessFSResolveUnix, Scoped: scopes}
	return gaps, config.BestEffort().Restrict(grant(ll.AccessFSRefer, "/")...)
}

// restrictWithLandlock limits this process to the view's paths, without namespaces.
func (v *view) restrictWithLandlock() (gaps []string, err error) {
	config := landlock.Config{HandledAccessFS: readRights | writeRights | ll.AccessFSResolveUnix, Scoped: scopes}
	rules := slices.Concat(
		grant(readRights, append(v.Read, "/proc", "/proc/self/exe")...),
		grant(readRights|writeRights, append(v.Write, v.privateDir(wire.HomeDirName), v.privateDir(wire.TempDirName))...),
		// /dev/pts would open the user's own terminals.
		grant(readRights|writeRights, joinEach("/dev", devices)...),
	)
	open := []string{"see the host's processes and which files exist", "change the modes and times of the user's files", "use the host's System V IPC"}
	switch {
	case v.HostNetwork:
	case landlockABI() < abiTCP:
		open = append(open, "use the host's network")
	default:
		first, last := ephemeralPorts()
		config.HandledAccessNet = ll.AccessNetConnectTCP
		for port := int(first); port <= int(last); port++ {
			rules = append(rules, landlock.ConnectTCP(uint16(port)))
		}
		open = append(open, fmt.Sprintf("use the host's network, except for plain TCP connections to ports outside %d-%d", first, last))
	}
	open = slices.Concat(open,
		gapBefore(abiScopes, "signal the user's processes and reach abstract Unix sockets"),
		gapBefore(abiUnixSockets, "reach the host's Unix sockets, such as Docker's or the session bus, and leave the sandbox through them"),
	)
	gaps = append(writeGaps(), "under Landlock alone, commands can still "+strings.Join(open, "; "),
		"under Landlock alone, commands have $TMPDIR but no /tmp, /dev/shm or new terminals")
	return gaps, config.BestEffort().Restrict(rules...)
}

// ephemeralPorts returns the range of ports that the kernel assigns to a server that binds port 0.
// Landlock filters by port and not by address, so allowing these approximates a private loopback.
func ephemeralPorts() (first, last uint16) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &first, &last); err != nil {
		return 32768, 60999
	}
	return first, last
}
