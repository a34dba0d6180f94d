package httpapi

import (
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/web"
)

// withPath passes a handler the path in the request's query.
func withPath(next func(http.ResponseWriter, *http.Request, *gateway.Access, string) error) sandboxHandler {
	return func(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return fault.New(fault.BadInput, "the query is not URL-encoded: %v", err)
		}
		paths := query["path"]
		if len(paths) != 1 || paths[0] == "" {
			return fault.New(fault.BadInput, "the query needs one path, such as ?path=/workspace/go.mod")
		}
		return next(w, r, sandbox, paths[0])
	}
}

func getFile(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access, path string) error {
	file, err := sandbox.ReadFile(r.Context(), path)
	if err != nil {
		return err
	}
	if file.IsDir {
		return web.WriteJSON(w, http.StatusOK, struct {
			Entries []editor.Entry `json:"entries"`
		}{orEmpty(file.Entries)})
	}
	defer func() { _ = file.Body.Close() }()
	return download(w, file.Body)
}

// download sends no Content-Length, since a file can grow while it is read, and
// those in /proc report a size of 0. The client knows the end by the final HTTP chunk.
func download(w http.ResponseWriter, body io.Reader) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// The wrapper hides w's ReadFrom, so that the copy uses this buffer, which fits a whole chunk from the runner.
	sent, err := io.CopyBuffer(struct{ io.Writer }{w}, body, make([]byte, 64<<10))
	if err != nil && sent > 0 {
		// Returning would send the final chunk, and the client would take a part for the whole file.
		panic(http.ErrAbortHandler)
	}
	return err
}

func putFile(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access, path string) error {
	modes, given := r.URL.Query()["mode"]
	if !given {
		return noContent(w, sandbox.WriteFile(r.Context(), path, r.Body))
	}
	mode, err := strconv.ParseUint(modes[0], 8, 12)
	if err != nil || len(modes) > 1 || len(modes[0]) < 3 {
		return fault.New(fault.BadInput, "the query takes one mode, of three or four octal digits, such as &mode=755")
	}
	return noContent(w, sandbox.WriteFileMode(r.Context(), path, r.Body, uint32(mode)))
}

func deleteFile(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access, path string) error {
	return noContent(w, sandbox.RemoveFile(r.Context(), path))
}
