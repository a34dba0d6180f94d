package rig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// listen opens a port on the loopback of the engine's network namespace.
func (d *Docker) listen() (listener net.Listener, err error) {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", d.daemon.cmd.Process.Pid))
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	if _, err := output(exec.Command("nsenter", "--net="+namespace.Name(), find("busybox"), "ip", "link", "set", "lo", "up")); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			listener, err = net.Listen("tcp4", "127.0.0.1:0")
		}
	}()
	<-done
	return listener, err
}
