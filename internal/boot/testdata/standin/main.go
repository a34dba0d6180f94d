// Standin starts as the runner does, describes itself, and echoes its input.
package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

func main() {
	dir := filepath.Dir(os.Args[0])
	info, err := os.Stat(dir)
	if err != nil {
		panic(err)
	}
	if len(os.Args) > 1 {
		os.Remove(os.Args[0])
		os.Remove(dir)
	}
	// One write, so that the reader of the first line gets the second with it.
	fmt.Printf("sandgate-runner ready\n{\"Path\":%q,\"Args\":%q,\"Mode\":%d,\"PID\":%d,\"Umask\":%d}\n",
		os.Args[0], fmt.Sprint(os.Args[1:]), info.Mode().Perm(), os.Getpid(), syscall.Umask(0))
	io.Copy(os.Stdout, os.Stdin)
	fmt.Fprint(os.Stderr, "goodbye")
}
