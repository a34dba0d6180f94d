package httpapi

import (
	"io"
	"net/http"
	"net/url"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

func filePath(r *http.Request) (string, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return "", fault.New(fault.BadInput, "the query is not URL-encoded: %v", err)
	}
	paths := query["path"]
	if len(paths) != 1 || paths[0] == "" {
		return "", fault.New(fault.BadInput, "the query needs one path, such as ?path=/workspace/go.mod")
	}
	return paths[0], nil
}

func getFile(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	path, err := filePath(r)
	if err != nil {
		return err
	}
	file, err := sandbox.ReadFile(r.Context(), path)
	if err != nil {
		return err
	}
	if file.IsDir {
		return writeJSON(w, http.StatusOK, struct {
			Entries []editor.Entry `json:"entries"`
		}{orEmpty(file.Entries)})
	}
	defer func() { _ = file.Body.Close() }()
	return download(w, file.Body)
}

// download announces no length, since a file can grow while it is read and
// those in /proc claim to be empty. The last chunk marks a complete body.
func download(w http.ResponseWriter, body io.Reader) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Hiding w's ReadFrom has the copy use this buffer, which takes a runner's chunks whole.
	sent, err := io.CopyBuffer(struct{ io.Writer }{w}, body, make([]byte, 64<<10))
	if err != nil && sent > 0 {
		// Returning would send that last chunk.
		panic(http.ErrAbortHandler)
	}
	return err
}

func putFile(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	path, err := filePath(r)
	if err != nil {
		return err
	}
	if err := sandbox.WriteFile(r.Context(), path, r.Body); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func deleteFile(w http.ResponseWriter, r *http.Request, sandbox *gateway.Access) error {
	path, err := filePath(r)
	if err != nil {
		return err
	}
	if err := sandbox.RemoveFile(r.Context(), path); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
