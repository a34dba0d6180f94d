package link

import (
	"context"
	"io"

	"github.com/sandgate/sandgate/internal/wire"
)

// A Conn is the caller's end of a forwarded connection. Read returns io.EOF once the caller has
// sent all, and any other error if it has left.
type Conn interface {
	io.ReadWriter
	// CloseWrite tells the caller that the port has sent all.
	CloseWrite() error
}

// Forward connects to a port of the sandbox, calls accept, and copies both ways until both have ended.
// If it fails, a read or write of the Conn may outlast it.
func (r *Runner) Forward(ctx context.Context, request wire.Forward, accept func() (Conn, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request.GatewayNetwork = wire.NetworkID()
	e, err := r.open(ctx, wire.Request{Forward: &request}, maxOutputEvent, deadline{})
	if err != nil {
		return err
	}
	defer e.close()
	if _, err := e.next(); err != nil {
		return err
	}
	conn, err := accept()
	if err != nil {
		return err
	}
	go func() {
		if readErr, _ := e.SendInput(conn); readErr != nil {
			cancel()
		}
	}()
	ended := make(chan error, 1)
	go func() { ended <- e.copyFromPort(conn) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (e *exchange) copyFromPort(conn Conn) error {
	for {
		event, err := e.next()
		switch {
		case err != nil || event.Done:
			return err
		case event.EOF:
			err = conn.CloseWrite()
		case len(event.Data) > 0:
			_, err = conn.Write(event.Data)
		}
		if err != nil {
			return context.Canceled // The caller has left.
		}
	}
}
