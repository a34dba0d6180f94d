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

// Writes fails: it needs Linux.
func Writes(_, _ []string) (gaps []string, err error) {
	return nil, errors.New("only Linux has Landlock")
}

// MayShow reports true, since nothing is kept from commands here.
func MayShow(wire.Isolation, string, string, string) bool { return true }
