//go:build !linux

package confine

import (
	"errors"

	"github.com/sandgate/sandgate/internal/wire"
)

// Isolate fails: it needs Linux.
func Isolate() error {
	return errors.New("only Linux can isolate a local sandbox: " + wire.IsolationAdvice)
}

// Enter fails: it needs Linux.
func Enter() error { return Isolate() }

// RestrictWrites fails: it needs Linux.
func RestrictWrites(_, _ []string) (gaps []string, err error) {
	return nil, errors.New("only Linux has Landlock")
}

// MayRead reports true, since nothing can be hidden from commands on this system.
func MayRead(wire.Isolation, string, string, string) bool { return true }

// MayChange reports true, since nothing can be protected from commands on this system.
func MayChange([]string, string) bool { return true }
