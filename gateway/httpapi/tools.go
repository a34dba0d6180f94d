package httpapi

import (
	"io"
	"net/http"
	"strings"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/web"
)

func (d *door) readToolBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	return readBody(w, r, d.gateway.Limits().MaxBodyBytes, "send large data to the files route, or raise limits.max_body_bytes")
}

func (d *door) callTool(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	tool := r.PathValue("tool")
	if sendsNDJSON(r) {
		return d.streamWithStdin(w, r, sandbox, tool)
	}
	input, err := d.readToolBody(w, r)
	if err != nil {
		return err
	}
	if acceptsNDJSON(r) {
		return streamOutput(r.Context(), &ndjsonWriter{w: w}, func(stdout, stderr io.Writer) (gateway.Exit, error) {
			return sandbox.Stream(r.Context(), tool, input, stdout, stderr)
		})
	}
	result, err := sandbox.Call(r.Context(), tool, input)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, result)
}

func acceptsNDJSON(r *http.Request) bool {
	for _, accept := range r.Header.Values("Accept") {
		for item := range strings.SplitSeq(accept, ",") {
			mediaType, _, _ := strings.Cut(item, ";")
			if strings.EqualFold(strings.TrimSpace(mediaType), ndjson) {
				return true
			}
		}
	}
	return false
}
