package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// restartWait is how long a request waits for a gateway that is not listening.
	restartWait = 5 * time.Second
	// closeTimeout is how long open requests may go on after the end of input.
	closeTimeout = time.Second
)

// A bridge sends each line from the MCP client as its own HTTP request. It has no
// session with the gateway, so a restart of that loses only the running calls.
type bridge struct {
	search Search
	route  string

	outMu sync.Mutex
	out   io.Writer

	mu     sync.Mutex
	client *Client
	// version is the protocol version that initialize negotiated.
	version string
	// open cancels the unanswered requests, by the JSON of their ids.
	open map[string]context.CancelFunc
}

// Bridge relays MCP between lines on in and out and the gateway, until in ends.
// An empty search.Sandbox is the client's default sandbox.
func Bridge(ctx context.Context, search Search, in io.Reader, out io.Writer) error {
	client, err := Find(search)
	if err != nil {
		return err
	}
	b := &bridge{search: search, route: "/mcp", out: out, client: client, open: map[string]context.CancelFunc{}}
	if search.Sandbox != "" {
		b.route += "/" + url.PathEscape(search.Sandbox)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var requests sync.WaitGroup
	for lines := bufio.NewReader(in); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		if line = bytes.TrimSpace(line); len(line) > 0 {
			b.dispatch(ctx, line, &requests)
		}
	}
	defer time.AfterFunc(closeTimeout, cancel).Stop()
	requests.Wait()
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("read from the MCP client: %w", err)
	}
	return nil
}

func (b *bridge) dispatch(ctx context.Context, line []byte, requests *sync.WaitGroup) {
	m, refusal := parseMessage(line)
	switch {
	case refusal != nil:
		b.reply(response{Error: refusal})
	case m.Method == "notifications/cancelled":
		// Closing the request cancels it under every version of the protocol.
		b.cancel(m.Params.RequestID)
	case m.Method == "" || m.ID == nil:
		// A stateless gateway asks nothing and has no use for other notifications.
	case m.Method == "initialize":
		// This one is not concurrent, since later requests need the version that it negotiates.
		b.relay(ctx, m, line)
	default:
		ctx, cancel := context.WithCancel(ctx)
		b.mu.Lock()
		b.open[string(m.ID)] = cancel
		b.mu.Unlock()
		requests.Go(func() {
			defer b.cancel(m.ID)
			b.relay(ctx, m, line)
		})
	}
}

func (b *bridge) cancel(id json.RawMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cancel := b.open[string(id)]; cancel != nil {
		cancel()
		delete(b.open, string(id))
	}
}

// relay posts a request, and tries again for a while if the gateway is not listening.
// The request gets exactly one answer, unless it is cancelled.
func (b *bridge) relay(ctx context.Context, m message, line []byte) {
	err := b.post(ctx, m, line)
	for deadline := time.Now().Add(restartWait); errors.Is(err, errNotSent) && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		// A gateway on port 0 comes back at another address.
		if client, err := Find(b.search); err == nil {
			b.mu.Lock()
			b.client = client
			b.mu.Unlock()
		}
		err = b.post(ctx, m, line)
	}
	if err != nil && ctx.Err() == nil {
		b.reply(m.errorResponse(err))
	}
}

// post returns nil once the gateway's answer has been passed on.
func (b *bridge) post(ctx context.Context, m message, line []byte) error {
	b.mu.Lock()
	client, version := b.client, b.version
	b.mu.Unlock()
	reply, err := client.send(ctx, http.MethodPost, b.route, m.header(version), bytes.NewReader(line))
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		body := readErrorBody(reply)
		if _, err := jsonrpc.DecodeMessage(body); err != nil || !b.forward(m, body) {
			return client.responseError(reply, body)
		}
		return nil
	}
	// The gateway puts each message on one line, as a body or as an event's data.
	answered := false
	for lines := bufio.NewReader(reply.Body); err == nil; {
		line, err = lines.ReadBytes('\n')
		if ctx.Err() != nil {
			return ctx.Err() // A cancelled request gets no answer, even one that has arrived.
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:")))
		answered = b.forward(m, line) || answered
	}
	if !answered {
		return client.connectionError(err)
	}
	return nil
}

// forward writes line to the MCP client if it is a message, and reports whether it is the answer to request.
func (b *bridge) forward(request message, line []byte) bool {
	var m message
	if json.Unmarshal(line, &m) != nil {
		return false
	}
	if request.Method == "initialize" && m.Result.ProtocolVersion != "" {
		b.mu.Lock()
		b.version = m.Result.ProtocolVersion
		b.mu.Unlock()
	}
	b.write(bytes.TrimSpace(line))
	return m.Method == ""
}

func (b *bridge) reply(r response) {
	r.Version = "2.0"
	if line, err := json.Marshal(r); err == nil {
		b.write(line)
	}
}

func (b *bridge) write(line []byte) {
	b.outMu.Lock()
	defer b.outMu.Unlock()
	_, _ = b.out.Write(append(line, '\n')) // A client that has left also ends the input.
}
