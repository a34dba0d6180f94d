package local

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// canIsolate is a quick check, so that serve can fail at startup. The runner makes the full one.
func canIsolate() bool {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 {
		return true
	}
	probe := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS}}
	return probe.Run() == nil
}
