package client

import (
	"bufio"
	"bytes"
	"cmp"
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

	"github.com/sandgate/sandgate/gateway/mcpapi"
	"github.com/sandgate/sandgate/internal/quote"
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
	// offline answers what needs no gateway, while there is none.
	offline *mcpapi.Door

	outMu sync.Mutex
	out   io.Writer

	mu sync.Mutex
	// client is nil until a gateway has been found.
	client *Client
	// reached is set once a gateway has answered.
	reached bool
	// version is the protocol version that initialize negotiated.
	version string
	// open cancels the unanswered requests, by the JSON of their ids.
	open map[string]context.CancelFunc
}

// Bridge relays MCP between lines on in and out and the gateway, until in ends.
// An empty search.Sandbox is the client's default sandbox. The gateway may start later,
// and until then the bridge introduces itself with version.
func Bridge(ctx context.Context, search Search, version string, in io.Reader, out io.Writer) error {
	client, err := Find(search)
	if err != nil && !errors.Is(err, errNotRunning) {
		return err
	}
	b := &bridge{search: search, route: "/mcp", offline: mcpapi.New(version), out: out, client: client, open: map[string]context.CancelFunc{}}
	if search.Sandbox != "" {
		b.route += "/" + url.PathEscape(search.Sandbox)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var requests sync.WaitGroup
	err = nil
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

// relay gives a request exactly one answer, unless it is cancelled.
func (b *bridge) relay(ctx context.Context, m message, line []byte) {
	isCall := m.Method == "tools/call"
	b.mu.Lock()
	// A client that is starting is not kept waiting for a gateway that may never come.
	mayWait, version := isCall || b.reached, b.version
	b.mu.Unlock()
	header := m.header(version)
	err := b.findAndPost(ctx, m, header, line)
	for deadline := time.Now().Add(restartWait); mayWait && isDown(err) && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		err = b.findAndPost(ctx, m, header, line)
	}
	switch {
	case isDown(err) && isCall:
		err = fmt.Errorf("nothing ran: ask the user to start %s, and then call again (%w)", b.search.serveCommand(), err)
	case isDown(err):
		if body, offlineErr := b.offline.AnswerOffline(ctx, header, line); offlineErr == nil && b.forwardAll(ctx, m, body) == nil {
			return
		}
	}
	if err != nil && ctx.Err() == nil {
		b.reply(m.errorResponse(err))
	}
}

func isDown(err error) bool { return errors.Is(err, errNotSent) || errors.Is(err, errNotRunning) }

func (s Search) serveCommand() string {
	if s.ConfigFile == "" {
		return "`sandgate serve`"
	}
	return "`sandgate serve --config " + quote.Words(s.ConfigFile) + "`"
}

// findAndPost looks for the gateway anew if it is not where it was: one on port 0 comes back at another address.
func (b *bridge) findAndPost(ctx context.Context, m message, header http.Header, line []byte) error {
	b.mu.Lock()
	known := b.client
	b.mu.Unlock()
	var err error
	if known != nil {
		if err = b.post(ctx, known, m, header, line); !isDown(err) {
			return err
		}
	}
	found, findErr := Find(b.search)
	if findErr != nil || known != nil && found.endpoint == known.endpoint {
		return cmp.Or(err, findErr)
	}
	b.mu.Lock()
	b.client = found
	b.mu.Unlock()
	return b.post(ctx, found, m, header, line)
}

// post returns nil once the gateway's answer has been passed on.
func (b *bridge) post(ctx context.Context, client *Client, m message, header http.Header, line []byte) error {
	reply, err := client.send(ctx, http.MethodPost, b.route, header.Clone(), bytes.NewReader(line))
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	b.mu.Lock()
	b.reached = true
	b.mu.Unlock()
	if reply.StatusCode != http.StatusOK {
		body := readErrorBody(reply)
		if _, err := jsonrpc.DecodeMessage(body); err != nil || !b.forward(m, body) {
			return client.responseError(reply, body)
		}
		return nil
	}
	if err := b.forwardAll(ctx, m, reply.Body); err != nil {
		return client.connectionError(err)
	}
	return nil
}

// forwardAll passes on the messages in body, and fails if none of them answers m.
func (b *bridge) forwardAll(ctx context.Context, m message, body io.Reader) (err error) {
	// The gateway puts each message on one line, as a body or as an event's data.
	answered := false
	for lines := bufio.NewReader(body); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		if ctx.Err() != nil {
			return ctx.Err() // A cancelled request gets no answer, even one that has arrived.
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:")))
		answered = b.forward(m, line) || answered
	}
	if !answered {
		return err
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
