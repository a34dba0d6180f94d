package proc

import "golang.org/x/sys/unix"

// adoptOrphans does nothing: on macOS, orphans go to launchd.
func adoptOrphans() {}

func list() []Process {
	const zombie = 5
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]Process, len(rows))
	for i, row := range rows {
		all[i] = Process{
			PID: int(row.Proc.P_pid), Parent: int(row.Eproc.Ppid), Group: int(row.Eproc.Pgid),
			started: uint64(row.Proc.P_starttime.Nano()), zombie: row.Proc.P_stat == zombie,
		}
	}
	return all
}

// environ returns the process's arguments and then its variables, each ended by a NUL.
func (p Process) environ() []byte {
	environ, _ := unix.SysctlRaw("kern.procargs2", p.PID)
	return environ
}

// WritesTo reports false: macOS shows another process's files only through libproc.
func (Process) WritesTo(uint64) bool { return false }
