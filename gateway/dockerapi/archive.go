package dockerapi

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/sandgate/sandgate/gateway"
	"github.com/sandgate/sandgate/internal/fault"
)

// archiveBuffer is how much of an archive is held back. A failure within it still gets its message.
const archiveBuffer = 256 << 10

// archiveTarget returns the sandbox and the path that docker cp names. As in Docker, a relative path starts at the root.
func archiveTarget(r *http.Request, caller *gateway.Caller) (*gateway.Access, string, error) {
	path := r.URL.Query().Get("path")
	if path == "" {
		return nil, "", fault.New(fault.BadInput, "path is required")
	}
	access, err := caller.Container(r.Context(), r.PathValue("ref"))
	return access, "/" + strings.TrimPrefix(path, "/"), err
}

// getArchive also answers HEAD, with only the header that describes the path.
func (s *Server) getArchive(w http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	access, path, err := archiveTarget(r, caller)
	if err != nil {
		return err
	}
	info, err := access.Lstat(r.Context(), path)
	if err != nil {
		return err
	}
	stat, err := json.Marshal(container.PathStat{Name: info.Name, Size: info.Size, Mode: info.Mode, Mtime: info.ModTime, LinkTarget: info.Target})
	if err != nil {
		return err
	}
	w.Header().Set("X-Docker-Container-Path-Stat", base64.StdEncoding.EncodeToString(stat))
	if r.Method == http.MethodHead {
		return nil
	}
	body := &archiveBody{response: w}
	buffered := bufio.NewWriterSize(body, archiveBuffer)
	if err = access.Pack(r.Context(), path, buffered); err == nil {
		err = buffered.Flush()
	}
	if err != nil && body.started {
		panic(http.ErrAbortHandler) // The client must not take a part of the archive for the whole.
	}
	return err
}

type archiveBody struct {
	response http.ResponseWriter
	started  bool
}

func (b *archiveBody) Write(p []byte) (int, error) {
	if !b.started {
		b.started = true
		b.response.Header().Set("Content-Type", "application/x-tar")
	}
	return b.response.Write(p)
}

func (s *Server) putArchive(_ http.ResponseWriter, r *http.Request, caller *gateway.Caller) error {
	access, path, err := archiveTarget(r, caller)
	if err == nil {
		err = access.Unpack(r.Context(), path, r.Body)
	}
	_, _ = io.Copy(io.Discard, r.Body) // A client that is still sending would see a broken pipe, not the answer.
	return err
}
