package prtool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const maxRequest = 1 << 20

// post sends a request to one of the gateway's routes. A refusal is a *fault.Error.
// It speaks HTTP/1.0, where an answer simply ends with the connection, so the runner needs no net/http.
func post[Result any, Request wire.PullRef | wire.PullCreate](path string, request Request) (result Result, err error) {
	body, _ := json.Marshal(request) // These are plain structs.
	if len(body) > maxRequest {
		return result, fmt.Errorf("the request is larger than %d MiB: shorten the body", maxRequest>>20)
	}
	conn, err := dial()
	if err != nil {
		return result, fmt.Errorf("cannot reach the gateway: %w", err)
	}
	defer conn.Close()
	// If either of these fails, the answer is found to be incomplete below.
	_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, wire.PullsHost, len(body), body)
	answer, _ := io.ReadAll(conn)

	head, body, _ := bytes.Cut(answer, []byte("\r\n\r\n"))
	var reply fault.Reply
	switch {
	case bytes.HasPrefix(head, []byte("HTTP/1.0 200 ")) && json.Unmarshal(body, &result) == nil:
		return result, nil
	case json.Unmarshal(body, &reply) == nil && reply.Error != "":
		return result, &fault.Error{Code: reply.Code, Message: reply.Error}
	}
	return result, fault.New(fault.Unreachable, "the gateway's answer is missing or cut short (%.200q): `sandgate-pr status` shows whether anything changed", body)
}

// dial changes to the socket's directory, since its whole path may be too long for an address.
func dial() (net.Conn, error) {
	socket := os.Getenv(SocketVariable)
	if socket == "" {
		return nil, errors.New(SocketVariable + " is not set: run this with the environment that the sandbox gives its commands")
	}
	if err := os.Chdir(filepath.Dir(socket)); err != nil {
		return nil, err
	}
	return net.Dial("unix", filepath.Base(socket))
}
