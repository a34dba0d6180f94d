// Package transfer speaks the protocols of file copies: SFTP, the original scp protocol and
// tar archives. It turns each into file operations of package tools, so the sandbox needs no
// program for them, and every file is judged and recorded. For rsync it runs the sandbox's own
// program, and judges the list of files first.
package transfer

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"
	"unicode"

	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// umask is taken from the mode that a client suggests for a new file.
const umask = 0o022

func newMode(suggested uint32) *uint32 { return new(suggested & 0o777 &^ umask) }

// A fileInfo is an editor.Info as an [fs.FileInfo].
type fileInfo struct{ info editor.Info }

func (f fileInfo) Name() string       { return f.info.Name }
func (f fileInfo) Size() int64        { return f.info.Size }
func (f fileInfo) Mode() fs.FileMode  { return f.info.Mode }
func (f fileInfo) ModTime() time.Time { return time.Unix(f.info.Modified, 0) }
func (f fileInfo) IsDir() bool        { return f.info.Mode.IsDir() }
func (f fileInfo) Sys() any           { return nil }
func (f fileInfo) Uid() uint32        { return f.info.UID } // pkg/sftp asks for this name.
func (f fileInfo) Gid() uint32        { return f.info.GID }

// errorLine returns err as one line for a terminal. It may hold file names that an agent chose.
func errorLine(err error) string {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(err.Error()))
	return "sandgate: " + strings.TrimPrefix(text, "sandgate: ") + "\n"
}

func hasCode(err error, code fault.Code) bool { return err != nil && fault.From(err).Code == code }

// copySized copies the size bytes that a file was announced to have, and returns how many it did.
func copySized(w io.Writer, body io.Reader, path string, size int64) (int64, error) {
	n, err := io.CopyN(w, body, size)
	if errors.Is(err, io.EOF) {
		return n, fault.New(fault.Conflict, "%s became shorter while it was copied", path)
	}
	if err == nil {
		_, _ = body.Read(make([]byte, 1)) // To reach the end records the read as complete.
	}
	return n, err
}

// zeros is an endless run of zero bytes.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
