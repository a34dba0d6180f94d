//go:build !linux

package confine

import (
	"errors"
	"os"

	"github.com/creack/pty"

	"github.com/sandgate/sandgate/internal/wire"
)

// Isolate fails: it needs Linux.
func Isolate() error {
	return errors.New("only Linux can isolate a local sandbox: " + wire.IsolationAdvice)
}

// Enter fails: it needs Linux.
func Enter() error { return Isolate() }

// ServeTerminals fails: it needs Linux.
func ServeTerminals() error { return Isolate() }

// TerminalOpener returns the function that opens a terminal.
func (Report) TerminalOpener() func() (master, tty *os.File, err error) { return pty.Open }

// RestrictWrites fails: it needs Linux.
func RestrictWrites(_, _ []string) (gaps []string, err error) {
	return nil, errors.New("only Linux has Landlock")
}

// MayRead reports true, since nothing can be hidden from commands on this system.
func MayRead(wire.Isolation, string, string, string) bool { return true }

// MayChange reports true, since nothing can be protected from commands on this system.
func MayChange([]string, string) bool { return true }
