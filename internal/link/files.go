package link

import (
	"context"
	"io"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

// An Approver checks a path, with its symlinks resolved, before the runner uses it. An error from it
// ends the request.
type Approver func(resolved string) error

// nextApproved returns the next event. If the runner first asks to have a path approved, it answers.
func (e *exchange) nextApproved(approve Approver) (*wire.Event, error) {
	event, err := e.next()
	if err != nil || event.Resolved == "" || approve == nil {
		return event, err
	}
	if err := e.approvePath(event.Resolved, approve); err != nil {
		return nil, err
	}
	return e.next()
}

func (e *exchange) approvePath(resolved string, approve Approver) error {
	if err := approve(resolved); err != nil {
		return err
	}
	if e.Send(wire.Input{}) != nil {
		return e.lostError()
	}
	return nil
}

// Edit carries out one call of the editor, and returns the text to show.
func (r *Runner) Edit(ctx context.Context, request editor.Request, approve Approver) (string, error) {
	result, err := r.ask(ctx, wire.Request{Edit: &request}, approve)
	if err != nil {
		return "", err
	}
	return result.Text, nil
}

// Locate asks where a path leads.
func (r *Runner) Locate(ctx context.Context, request wire.Locate) (wire.Location, error) {
	result, err := r.ask(ctx, wire.Request{Locate: &request}, nil)
	if err != nil {
		return wire.Location{}, err
	}
	return result.Location, nil
}

// Inspect asks about a file for the policy. If the runner gives no answer, the result's OK is false.
func (r *Runner) Inspect(ctx context.Context, request wire.Inspect) wire.Inspection {
	result, err := r.ask(ctx, wire.Request{Inspect: &request}, nil)
	if err != nil || result.Inspection == nil {
		return wire.Inspection{}
	}
	return *result.Inspection
}

// Remove deletes a file, an empty directory or a symlink.
func (r *Runner) Remove(ctx context.Context, path string, approve Approver) error {
	_, err := r.ask(ctx, wire.Request{Remove: path}, approve)
	return err
}

// Write replaces a file with all of content, or leaves it as it was. It does
// not read content after it returns.
func (r *Runner) Write(ctx context.Context, path string, mode *uint32, content io.Reader, approve Approver) error {
	e, err := r.open(ctx, wire.Request{Write: path, Mode: mode}, maxOutputEvent, fileDeadline)
	if err != nil {
		return err
	}
	defer e.close()
	event, err := e.next()
	if err != nil {
		return err
	}
	if err := e.approvePath(event.Resolved, approve); err != nil {
		return err
	}
	return e.upload(path, content)
}

// upload sends the content of the file at path, and returns the runner's answer.
func (e *exchange) upload(path string, content io.Reader) error {
	// The runner answers early if it cannot take the file, and then reads no more.
	answer := make(chan error, 1)
	go func() {
		_, err := e.next()
		answer <- err
		e.Reset()
	}()
	if readErr, _ := e.SendInput(content); readErr != nil {
		return fault.New(fault.BadInput, "%s was not written, since its content broke off: %v", path, readErr)
	}
	return <-answer
}

// Read returns the content of a file, which the caller must close, or else the
// entries of a directory.
func (r *Runner) Read(ctx context.Context, path string, approve Approver) (io.ReadCloser, []editor.Entry, error) {
	e, err := r.open(ctx, wire.Request{Read: path}, maxEvent, fileDeadline)
	if err != nil {
		return nil, nil, err
	}
	event, err := e.nextApproved(approve)
	if err == nil && event.Opened {
		return &download{exchange: e}, nil, nil
	}
	e.close()
	if err != nil {
		return nil, nil, err
	}
	return nil, event.Entries, nil
}

type download struct {
	exchange *exchange
	unread   []byte
	err      error
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.unread) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		var event *wire.Event
		if event, d.err = d.exchange.next(); d.err == nil {
			if d.unread = event.Data; event.Done {
				d.err = io.EOF
			}
		}
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *download) Close() error {
	d.exchange.close()
	return nil
}
