// Package web holds what the HTTP door and the Docker door share: the settings
// of their servers, how those stop, and how replies are encoded.
package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
)

// ErrorReplyTimeout is how long a canceled call has to send its error before its connection is closed.
const ErrorReplyTimeout = time.Second

// ErrStopping is the cause with which a door cancels the calls that outlast the drain time.
var ErrStopping = fault.New(fault.Unreachable, "the gateway is stopping and ended this call, which may have run in part")

// NewServer returns a server with no read or write timeout, since a command or a transfer may take any time.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// Close lets the server's requests finish until ctx ends, and then closes their connections.
func Close(ctx context.Context, server *http.Server) {
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // Its only error is from the listener, which Shutdown has closed.
	}
}

// WriteJSON sends value as the reply. It fails only if value cannot be encoded, and has then written nothing.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	var body bytes.Buffer
	if err := NewEncoder(&body).Encode(value); err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.WriteHeader(status)
	_, _ = w.Write(body.Bytes()) // This fails only if the client has disconnected.
	return nil
}

// NewEncoder returns a JSON encoder that leaves <, > and & as they are.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}
