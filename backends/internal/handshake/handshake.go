// Package handshake finds out whether a container runtime really started a shell.
package handshake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

const maxMessage = 4096 // of a runtime's error text

// Await checks that the shell runs, by having it echo a line. If it could not start, the runtime
// has already accepted the request, and may send the reason as standard output.
// If ctx ends first, Await closes the shell.
func Await(ctx context.Context, shell io.ReadWriteCloser) error {
	const ready = "sandgate-shell-ready\n"
	stop := context.AfterFunc(ctx, func() { _ = shell.Close() })
	_, _ = io.WriteString(shell, "echo "+ready) // if this fails, the output says why
	var output strings.Builder
	var err error
	for buffer := make([]byte, 512); err == nil && !strings.HasSuffix(output.String(), ready) && output.Len() < maxMessage; {
		var n int
		n, err = shell.Read(buffer)
		output.Write(buffer[:n])
	}
	switch text := output.String(); {
	case !stop():
		return context.Cause(ctx)
	case strings.HasSuffix(text, ready):
		return nil
	case text != "":
		return errors.New(strings.TrimSpace(text))
	}
	return fmt.Errorf("sh ended as soon as it started: %w", err)
}
