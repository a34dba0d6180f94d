package runner

import "syscall"

func pipeCloseOnExec(ends []int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(ends); err != nil {
		return err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return nil
}

// growPipe does nothing: macOS grows a busy pipe by itself.
func growPipe(uintptr) {}
