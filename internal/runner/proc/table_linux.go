package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func list() []Process {
	entries, _ := os.ReadDir("/proc")
	var all []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := Find(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

// Find returns the process called pid, if there is one.
func Find(pid int) (Process, bool) {
	stat, _ := os.ReadFile(Path(pid, "stat"))
	// The name before the fields is in parentheses, and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return Process{}, false
	}
	// A process whose first thread has ended looks like a zombie while others run.
	p := Process{PID: pid, zombie: fields[0] == "Z" && fields[17] == "1"}
	p.Parent, _ = strconv.Atoi(fields[1])
	p.Group, _ = strconv.Atoi(fields[2])
	p.Session, _ = strconv.Atoi(fields[3])
	p.started, _ = strconv.ParseUint(fields[19], 10, 64)
	return p, true
}

// Path names a file in the /proc directory of pid.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func (p Process) environ() []byte {
	environ, _ := os.ReadFile(Path(p.PID, "environ"))
	return environ
}

// WritesTo reports whether the stdout or stderr of p is the pipe with this inode.
func (p Process) WritesTo(inode uint64) bool {
	want := "pipe:[" + strconv.FormatUint(inode, 10) + "]"
	stdout, _ := os.Readlink(Path(p.PID, "fd/1"))
	stderr, _ := os.Readlink(Path(p.PID, "fd/2"))
	return stdout == want || stderr == want
}
