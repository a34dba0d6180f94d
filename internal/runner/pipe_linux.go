package runner

import "syscall"

func pipeCloseOnExec(ends []int) error { return syscall.Pipe2(ends, syscall.O_CLOEXEC) }
