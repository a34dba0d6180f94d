package spawn

import (
	"errors"
	"os"

	"github.com/sandgate/sandgate/internal/wire"
)

// Prepare returns a function that fails: macOS has no way for a process without privileges to hold an exec.
func (*Check) Prepare(wire.SpawnCheck) (start func(Config) error) {
	return func(Config) error { return errors.New("it needs Linux") }
}

// Supervise has nothing to do, but must keep socket open.
func Supervise(socket *os.File) { _, _ = socket.Read(make([]byte, 1)) }

func writeToStderr(int, string) bool { return false }
