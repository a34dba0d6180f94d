package gateway

import (
	"context"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/transfer"
)

// ServeSFTP answers an SFTP client on p's streams until its input ends, and returns an exit code.
func (a *Access) ServeSFTP(ctx context.Context, p Process) int {
	return transfer.ServeSFTP(ctx, a.tools(), p.Stdin, p.Stdout, p.Stderr)
}

// ExecOrCopy is Exec for a command that may be the far end of a file copy over SSH.
func (a *Access) ExecOrCopy(ctx context.Context, p Process) int {
	return transfer.Exec(ctx, a.tools(), p)
}

// A FileInfo describes a file, or a symlink itself.
type FileInfo struct {
	Name    string
	Size    int64
	Mode    fs.FileMode
	ModTime time.Time
	// Target is the absolute path that a symlink leads to, and otherwise empty.
	Target string
}

// Lstat describes what is at an absolute path. The policy judges that as a read.
func (a *Access) Lstat(ctx context.Context, name string) (FileInfo, error) {
	found, err := a.tools().Lstat(ctx, name)
	if err != nil {
		return FileInfo{}, err
	}
	info := FileInfo{Name: path.Base(name), Size: found.Size, Mode: found.Mode, ModTime: time.Unix(found.Modified, 0)}
	if found.Link != "" {
		_, info.Target, _ = a.tools().Stat(ctx, name) // A link may dangle, or lead to what may not be read.
	}
	return info, nil
}

// Pack writes a tar archive of a file or a directory. Each file is judged and recorded as in ReadFile.
func (a *Access) Pack(ctx context.Context, source string, archive io.Writer) error {
	return transfer.Pack(ctx, a.tools(), source, archive)
}

// Unpack extracts a tar archive into dir, and never outside it. Each file is judged and recorded
// as in WriteFileMode. It stops at the first entry that fails.
func (a *Access) Unpack(ctx context.Context, dir string, archive io.Reader) error {
	return transfer.Unpack(ctx, a.tools(), dir, archive)
}
