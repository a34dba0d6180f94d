package dockerapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

type execRequest = container.ExecOptions

// errDetach refuses docker exec -d. Nobody would see a denial of such a command, and no disconnect would end it.
var errDetach = fault.New(fault.Forbidden, "--detach is refused: to leave a program running, use sh -c 'PROGRAM >LOG 2>&1 &'")

func checkRequest(request execRequest) error {
	switch {
	case request.Privileged:
		return fault.New(fault.Forbidden, "--privileged is refused: commands have only the rights of the sandbox's user, which is the docker.user setting")
	case len(request.Cmd) == 0:
		return fault.New(fault.BadInput, "the exec has no command: give Cmd a program and its arguments")
	}
	return nil
}

// readJSON decodes the request's body and returns its size. An empty body is an empty object.
func readJSON[T any](w http.ResponseWriter, r *http.Request, limit int64) (value T, size int, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return value, 0, fault.New(fault.TooLarge, "the request is over %d bytes (limits.max_body_bytes): send large data on stdin", limit)
	}
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, &value)
	}
	if err != nil {
		return value, 0, fault.New(fault.BadInput, "cannot read the request's JSON: %v", err)
	}
	return value, len(body), nil
}

func (s *Server) createExec(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	access, err := caller.Container(r.Context(), r.PathValue("ref"))
	if err != nil {
		return err
	}
	c := access.Container()
	e := exec{sandbox: c.Name, containerID: c.ID, resizes: gateway.NewResizes()}
	e.request, e.size, err = readJSON[execRequest](w, r, s.gateway.Limits().MaxBodyBytes)
	if err == nil {
		err = checkRequest(e.request)
	} else if fault.From(err).Code == fault.TooLarge {
		// The failure is reported when the exec starts, so that the client gets exit code 125.
		e.request.AttachStderr, e.failure, err = true, err, nil
	}
	if err != nil {
		return err
	}
	// A sandbox that is down gives exit code 125, with or without --user.
	if err := access.CheckUser(r.Context(), e.request.User); err != nil && fault.From(err).Code != fault.Forbidden {
		e.failure = err
	} else if err != nil {
		return err
	}
	id, err := s.execs.add(e)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusCreated, container.ExecCreateResponse{ID: id})
}

func (s *Server) startExec(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	options, _, err := readJSON[container.ExecStartOptions](w, r, s.gateway.Limits().MaxBodyBytes)
	if err != nil {
		return err
	}
	if options.Detach {
		return errDetach
	}
	e, err := s.execs.start(r.PathValue("id"))
	if err != nil {
		return err
	}
	if options.ConsoleSize != nil {
		e.request.ConsoleSize = options.ConsoleSize
	}
	stream, err := hijack(w, r, options.Tty)
	if err != nil {
		s.execs.finish(e.id, fault.ExitFailed)
		return err
	}
	// A client asks for the exit code as soon as the output ends, and reads a
	// missing one as 0. So the code is recorded first.
	defer stream.close()
	ctx, stop := stream.watch(s.calls)
	defer stop()
	s.execs.finish(e.id, e.run(ctx, caller, e.process(stream, options.Tty)))
	return nil
}

// process describes the command, with the streams that the request attached. With
// tty, stdout and stderr are merged and have no frame headers, as from a terminal.
func (e exec) process(stream io.ReadWriter, tty bool) gateway.Process {
	output := func(attached bool, kind stdcopy.StdType) io.Writer {
		switch {
		case !attached:
			return io.Discard
		case tty:
			return stream
		}
		return stdcopy.NewStdWriter(stream, kind)
	}
	p := gateway.Process{
		Argv: e.request.Cmd, Cwd: e.request.WorkingDir, Env: map[string]string{}, Terminal: e.terminal(),
		Stdout: output(e.request.AttachStdout, stdcopy.Stdout),
		Stderr: output(e.request.AttachStderr || tty && e.request.AttachStdout, stdcopy.Stderr),
	}
	if e.request.AttachStdin {
		p.Stdin = stream
	}
	for _, entry := range e.request.Env {
		// A bare name is what -e NAME becomes when the client has no such variable.
		if name, value, ok := strings.Cut(entry, "="); ok {
			p.Env[name] = value
		}
	}
	return p
}

func (e exec) run(ctx context.Context, caller *gateway.Caller, p gateway.Process) int {
	access, err := caller.Sandbox(e.sandbox)
	if err = errors.Join(err, e.failure); err != nil {
		_, _ = fmt.Fprintf(p.Stderr, "sandgate: %v\n", err)
		return fault.ExitFailed
	}
	return access.Exec(ctx, p)
}

type execStatus struct {
	ID, ContainerID                   string
	Running                           bool
	ExitCode                          *int
	OpenStdin, OpenStdout, OpenStderr bool
}

func (s *Server) inspectExec(w http.ResponseWriter, r *http.Request, _ *gateway.Caller) error {
	e, err := s.execs.inspect(r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, execStatus{
		ID: e.id, ContainerID: e.containerID, Running: e.started && e.exitCode == nil, ExitCode: e.exitCode,
		OpenStdin: e.request.AttachStdin, OpenStdout: e.request.AttachStdout, OpenStderr: e.request.AttachStderr,
	})
}
