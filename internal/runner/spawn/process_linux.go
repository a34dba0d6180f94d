package spawn

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/runner/proc"
	"github.com/sandgate/sandgate/policy"
)

// maxAncestors bounds the walk up the process tree, which could loop if processes change during it.
const maxAncestors = 256

// errNoFile means that the program does not exist, as in most attempts of a search of PATH.
var errNoFile = errors.New("no such file")

// An exec is a blocked system call, with its arguments still in the process's memory.
type exec struct {
	pid              int
	dir              int32
	path, argv, envp uint64
	pointerSize      int
}

func (n *notification) exec() exec {
	call := execCalls[slices.IndexFunc(execCalls, func(c execCall) bool { return c.arch == n.arch && c.number == n.number })]
	e, args := exec{pid: int(n.pid), dir: unix.AT_FDCWD, pointerSize: call.pointerSize}, n.args[:]
	if call.at {
		e.dir, args = int32(args[0]), args[1:]
	}
	mask := ^uint64(0) >> (64 - 8*call.pointerSize)
	e.path, e.argv, e.envp = args[0]&mask, args[1]&mask, args[2]&mask
	return e
}

// read returns the program that e would start.
func (e exec) read(m *memoryReader) (p policy.Process, err error) {
	m.reset(e.pid)
	_ = m.fetch(e.path, e.argv, e.envp) // This only prefetches: the reads below report any error.
	name, err := m.readString(e.path)
	if err != nil {
		return p, err
	}
	if p.Path, err = e.resolve(name); err != nil {
		return p, err
	}
	if p.Argv, err = m.readStrings(e.argv, e.pointerSize); err != nil {
		return p, err
	}
	if p.Env, err = m.readStrings(e.envp, e.pointerSize); err != nil {
		return p, err
	}
	p.Cwd, err = readLink(proc.Path(e.pid, "cwd"))
	return p, err
}

// procPath returns a path through /proc to the file that name means to the blocked process.
func (e exec) procPath(name string) string {
	for _, own := range [][2]string{{"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}} {
		if rest, ok := strings.CutPrefix(name, own[0]); ok {
			return proc.Path(e.pid, own[1]+rest)
		}
	}
	switch {
	case strings.HasPrefix(name, "/"):
		return proc.Path(e.pid, "root"+name)
	case e.dir == unix.AT_FDCWD:
		return proc.Path(e.pid, "cwd/"+name)
	default:
		return strings.TrimSuffix(proc.Path(e.pid, "fd/"+strconv.Itoa(int(e.dir))+"/"+name), "/")
	}
}

// resolve follows symlinks. Where it cannot, the program is judged by the name that it was given.
func (e exec) resolve(name string) (string, error) {
	path := e.procPath(name)
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		// A symlink that dangles here may resolve under the process's own root, so it counts as existing.
		if err := unix.Lstat(path, new(unix.Stat_t)); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
			return "", errNoFile
		}
		return name, nil
	}
	defer unix.Close(fd)
	return readLink("/proc/self/fd/" + strconv.Itoa(fd))
}

// readLink reads a link in /proc.
func readLink(path string) (string, error) {
	target, err := os.Readlink(path)
	return strings.TrimSuffix(target, " (deleted)"), err
}

// ancestors returns the ids of the processes between pid and the worker, nearest first.
func ancestors(pid, worker int) []int {
	var pids []int
	for p, ok := proc.Find(pid); ok && p.Parent != worker && p.Parent > 1 && len(pids) < maxAncestors; p, ok = proc.Find(p.Parent) {
		pids = append(pids, p.Parent)
	}
	return pids
}

// readProcess returns as much of a running process as may be read.
func readProcess(pid int) policy.Process {
	list := func(name string) []string {
		data, _ := os.ReadFile(proc.Path(pid, name))
		if len(data) == 0 {
			return nil
		}
		return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
	}
	p := policy.Process{Argv: list("cmdline"), Env: list("environ")}
	p.Path, _ = readLink(proc.Path(pid, "exe"))
	p.Cwd, _ = readLink(proc.Path(pid, "cwd"))
	return p
}

func setTag(pid int, tag Tag) error {
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(tag), Max: uint64(tag)}, nil)
}

// tagOf returns the tag of a process, or 0 if it has exited.
func tagOf(pid int) Tag {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
		return Tag(limit.Max)
	}
	// Another user's limits show only in /proc.
	limits, _ := os.ReadFile(proc.Path(pid, "limits"))
	_, row, _ := strings.Cut(string(limits), "Max file locks")
	if fields := strings.Fields(row); len(fields) > 1 {
		limit.Max, _ = strconv.ParseUint(fields[1], 10, 64)
	}
	return Tag(limit.Max)
}
