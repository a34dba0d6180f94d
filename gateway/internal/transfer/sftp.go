package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"

	"github.com/pkg/sftp"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// An sftpSession answers one client's requests. They come one at a time: see [packetConn].
type sftpSession struct {
	ctx     context.Context
	files   tools.Access
	working string
	stderr  io.Writer

	mu      sync.Mutex
	uploads map[string]*upload // those that are open, by path; guarded by mu
}

// ServeSFTP answers an SFTP client until its input ends, and returns an exit code.
func ServeSFTP(ctx context.Context, files tools.Access, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	working, _, err := files.Directories(ctx)
	if err == nil {
		s := &sftpSession{ctx: ctx, files: files, working: working, stderr: stderr, uploads: map[string]*upload{}}
		err = sftp.NewRequestServer(newPacketConn(stdin, stdout), sftp.Handlers{FileGet: s, FilePut: s, FileCmd: s, FileList: s},
			sftp.WithStartDirectory(working), sftp.WithRSAllocator(), sftp.WithRSMaxTxPacket(maxData)).Serve()
	}
	if err == nil || errors.Is(err, io.EOF) {
		return 0
	}
	_, _ = io.WriteString(stderr, errorLine(err))
	return fault.ExitFailed
}

// status gives err its SFTP status code. OpenSSH shows only that code, so the
// cause also goes to stderr, unless it is one that clients meet in normal use.
func (s *sftpSession) status(err error) error {
	if err == nil {
		return nil
	}
	f, code := fault.From(err), sftp.ErrSSHFxFailure
	switch {
	case f.Code == fault.NotFound:
		code = sftp.ErrSSHFxNoSuchFile
	case f.ByRule() || f.Code == fault.Forbidden:
		code = sftp.ErrSSHFxPermissionDenied
	}
	if f.Code != fault.NotFound && f.Code != fault.Conflict {
		_, _ = io.WriteString(s.stderr, errorLine(err))
	}
	return fmt.Errorf("%w: %s", code, f.Message)
}

// Filecmd implements [sftp.FileCmder].
func (s *sftpSession) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Setstat":
		return s.status(s.setAttributes(r))
	case "Remove", "Rmdir":
		return s.status(s.remove(r.Filepath, r.Method == "Rmdir"))
	case "Mkdir":
		return s.apply(editor.Change{Kind: editor.MakeDir, Path: r.Filepath})
	case "Rename":
		return s.apply(editor.Change{Kind: editor.Rename, From: r.Filepath, Path: r.Target})
	case "Link":
		return s.apply(editor.Change{Kind: editor.MakeHardLink, From: r.Filepath, Path: r.Target})
	case "Symlink":
		return s.apply(editor.Change{Kind: editor.MakeSymlink, From: r.Filepath, Path: r.Target})
	}
	return sftp.ErrSSHFxOpUnsupported
}

// PosixRename implements [sftp.PosixRenameFileCmder].
func (s *sftpSession) PosixRename(r *sftp.Request) error {
	return s.apply(editor.Change{Kind: editor.Rename, From: r.Filepath, Path: r.Target, Replace: true})
}

func (s *sftpSession) apply(c editor.Change) error {
	return s.status(s.files.Apply(s.ctx, tools.Change{Change: c}))
}

func (s *sftpSession) remove(name string, onlyDir bool) error {
	if onlyDir {
		if info, err := s.files.Lstat(s.ctx, name); err != nil {
			return err
		} else if !info.Mode.IsDir() {
			return fault.New(fault.BadInput, "cannot remove %s: it is not a directory", name)
		}
	}
	return s.files.RemoveFile(s.ctx, name)
}

// attributes returns those of a request, and which of them are set.
func attributes(r *sftp.Request) (*sftp.FileStat, sftp.FileAttrFlags, error) {
	values := r.Attributes()
	if values == nil {
		return nil, sftp.FileAttrFlags{}, fault.New(fault.BadInput, "the attributes for %s are cut short", r.Filepath)
	}
	return values, r.AttrFlags(), nil
}

func (s *sftpSession) setAttributes(r *sftp.Request) error {
	values, has, err := attributes(r)
	if err != nil {
		return err
	}
	if has.UidGid {
		return fault.New(fault.Forbidden, "cannot change the owner of %s over SFTP: run chown", r.Filepath)
	}
	u := s.openUpload(r.Filepath)
	change := &editor.Change{Kind: editor.SetAttributes, Path: r.Filepath}
	if u != nil {
		change = &u.attributes
	}
	if has.Permissions {
		change.Mode = new(values.Mode & 0o7777)
	}
	if has.Acmodtime {
		change.Times = &editor.Times{Accessed: int64(values.Atime), Modified: int64(values.Mtime)}
	}
	switch {
	case u != nil && has.Size:
		return u.truncate(int64(values.Size))
	case u != nil:
		return nil
	case has.Size:
		if u, err = s.startUpload(r.Filepath, sftp.FileOpenFlags{}, nil); err != nil {
			return err
		}
		u.attributes = *change
		_ = u.truncate(int64(values.Size)) // finish returns its error.
		return u.finish()
	}
	return s.files.Apply(s.ctx, tools.Change{Change: *change})
}

// A listing implements [sftp.ListerAt].
type listing []editor.Info

func (l listing) ListAt(page []fs.FileInfo, offset int64) (n int, err error) {
	for ; n < len(page); n++ {
		if int(offset)+n >= len(l) {
			return n, io.EOF
		}
		page[n] = fileInfo{l[int(offset)+n]}
	}
	return n, nil
}

// Filelist implements [sftp.FileLister].
func (s *sftpSession) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method == "List" {
		infos, err := s.files.ListDir(s.ctx, r.Filepath)
		return listing(infos), s.status(err)
	}
	if u := s.openUpload(r.Filepath); u != nil {
		return listing{u.info()}, nil
	}
	info, _, err := s.files.Stat(s.ctx, r.Filepath)
	return listing{info}, s.status(err)
}

// Lstat implements [sftp.LstatFileLister].
func (s *sftpSession) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	if u := s.openUpload(r.Filepath); u != nil {
		return listing{u.info()}, nil
	}
	info, err := s.files.Lstat(s.ctx, r.Filepath)
	return listing{info}, s.status(err)
}

// Readlink implements [sftp.ReadlinkFileLister].
func (s *sftpSession) Readlink(name string) (string, error) {
	info, err := s.files.Lstat(s.ctx, name)
	if err == nil && info.Link == "" {
		return "", fmt.Errorf("%s is not a symlink", name)
	}
	return info.Link, s.status(err)
}

// RealPath implements [sftp.RealPathFileLister]. A path that cannot be described
// is returned as it is, since clients also ask about those that they will make.
func (s *sftpSession) RealPath(name string) (string, error) {
	name = absolute(s.working, name)
	if _, resolved, err := s.files.Stat(s.ctx, name); err == nil {
		return resolved, nil
	}
	return path.Clean(name), nil
}

// absolute does not clean the path: after a symlink, .. is not the directory before it.
func absolute(dir, name string) string {
	switch {
	case path.IsAbs(name):
		return name
	case name == "" || name == ".":
		return dir
	}
	return child(dir, name)
}

func child(dir, name string) string {
	if dir != "" && dir[len(dir)-1] == '/' {
		return dir + name
	}
	return dir + "/" + name
}
