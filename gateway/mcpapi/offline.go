package mcpapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

// AnswerOffline returns the body that [Door.Serve] would send for a request that needs no
// gateway: any but tools/call. The tools are described in general terms.
func (d *Door) AnswerOffline(ctx context.Context, header http.Header, body []byte) (io.Reader, error) {
	reply := &bufferedReply{header: http.Header{}}
	p := &post{ctx: ctx, body: body, version: header.Get("Mcp-Protocol-Version"), replyHeader: reply.header}
	r, err := http.NewRequestWithContext(context.WithValue(ctx, postKey{}, p), http.MethodPost, "/mcp", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = header.Clone()
	r.Header.Set("Content-Type", "application/json")
	defer d.running.remove(p)
	if !p.refuseUnknown(reply) {
		d.transport.ServeHTTP(reply, r)
	}
	return reply, nil
}

// A bufferedReply is an http.ResponseWriter that keeps the body.
type bufferedReply struct {
	bytes.Buffer
	header http.Header
}

func (b *bufferedReply) Header() http.Header { return b.header }
func (b *bufferedReply) WriteHeader(int)     {}
