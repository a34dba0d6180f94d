package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

const (
	// keepAliveEvery keeps a proxy from closing a quiet stream.
	keepAliveEvery = 15 * time.Second
	// eventWriteTimeout drops a reader that has stopped. It loses nothing, since it can ask again from its last id.
	eventWriteTimeout = 30 * time.Second
)

// streamEvents sends the lines of the record as server-sent events.
func (d *door) streamEvents(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	after := gateway.FromNow
	// An EventSource that reconnects sends the header with the address that it began with.
	if text := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")); text != "" {
		var err error
		if after, err = strconv.ParseUint(text, 10, 64); err != nil {
			return fault.New(fault.BadInput, "after and Last-Event-ID must be the seq of a line, or 0 for all, not %.40q", text)
		}
	}
	feed, err := caller.Events(r.Context(), after)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	// An id with no data is no event, but tells the reader where to resume.
	for text := fmt.Appendf(nil, "id: %d\n\n", feed.Seq()); sendNow(w, text) == nil; {
		if text, err = nextEvents(r.Context(), feed); err != nil {
			break
		}
		if now, err := d.authenticate(r, gateway.DoorHTTP); err != nil || !now.IsOperator() {
			break
		}
	}
	return nil
}

// nextEvents returns the text of the feed's next events, or a comment if none comes for a while.
func nextEvents(ctx context.Context, feed *gateway.Feed) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, keepAliveEvery)
	defer cancel()
	batch, err := feed.Next(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return []byte(":\n\n"), nil
	}
	var text bytes.Buffer
	for _, e := range batch {
		fmt.Fprintf(&text, "id: %d\ndata: ", e.Seq)
		if err := web.NewEncoder(&text).Encode(e); err != nil {
			return nil, err
		}
		text.WriteByte('\n')
	}
	return text.Bytes(), err
}

func sendNow(w http.ResponseWriter, text []byte) error {
	control := http.NewResponseController(w)
	// Not every writer has deadlines.
	_ = control.SetWriteDeadline(time.Now().Add(eventWriteTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := w.Write(text); err != nil {
		return err
	}
	return control.Flush()
}
