package transfer

import (
	"cmp"
	"errors"
	"io"
	"path"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// A download serves reads at offsets from one stream of a file. Only a step backward starts another.
type download struct {
	session *sftpSession
	path    string
	body    io.ReadCloser // nil until the first open
	offset  int64
}

// Fileread implements [sftp.FileReader].
func (s *sftpSession) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	d := &download{session: s, path: r.Filepath}
	if err := d.seek(0); err != nil {
		return nil, s.status(err)
	}
	return d, nil
}

// seek moves to offset, or to the end if that comes first.
func (d *download) seek(offset int64) error {
	if d.body == nil || offset < d.offset {
		body, err := openFile(d.session.ctx, d.session.files, d.path)
		if err != nil {
			return err
		}
		_ = d.Close()
		d.body, d.offset = body, 0
	}
	n, err := io.Copy(io.Discard, io.LimitReader(d.body, offset-d.offset))
	d.offset += n
	return err
}

func (d *download) ReadAt(p []byte, offset int64) (int, error) {
	if err := d.seek(offset); err != nil {
		return 0, d.session.status(err)
	}
	n, err := io.ReadFull(d.body, p)
	d.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, io.EOF
	}
	return n, d.session.status(err)
}

func (d *download) Close() error {
	if d.body == nil {
		return nil
	}
	return d.body.Close()
}

// An upload turns writes at rising offsets into one write of a whole file, which takes the old
// one's place when the client closes it. What the client skips is filled in from the old file.
type upload struct {
	session *sftpSession
	path    string
	pipe    *io.PipeWriter
	// result waits for the write to end.
	result func() error
	// offset is how much has been sent. size is the least that the file will have.
	offset, size int64
	// old is the file that was there, of which the first oldSize bytes still count.
	old     download
	oldSize int64
	appends bool
	// attributes are set once the file is in place.
	attributes editor.Change
	err        error
}

// Filewrite implements [sftp.FileWriter].
func (s *sftpSession) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	values, has, err := attributes(r)
	if err != nil {
		return nil, s.status(err)
	}
	var mode *uint32
	if has.Permissions {
		mode = newMode(values.Mode)
	}
	u, err := s.startUpload(r.Filepath, r.Pflags(), mode)
	if err != nil {
		return nil, s.status(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uploads[u.path] = u
	return u, nil
}

func (s *sftpSession) openUpload(name string) *upload {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.uploads[name]
}

// startUpload returns once the write has been allowed.
func (s *sftpSession) startUpload(name string, flags sftp.FileOpenFlags, mode *uint32) (*upload, error) {
	u := &upload{
		session: s, path: name, appends: flags.Append, old: download{session: s, path: name},
		attributes: editor.Change{Kind: editor.SetAttributes, Path: name},
	}
	if !flags.Trunc || !flags.Creat || flags.Excl {
		switch info, _, err := s.files.Stat(s.ctx, name); {
		case err == nil && flags.Excl:
			return nil, fault.New(fault.Conflict, "%s already exists", name)
		case err == nil && !flags.Trunc:
			u.oldSize, u.size = info.Size, info.Size
		case err != nil && (!flags.Creat || !hasCode(err, fault.NotFound)):
			return nil, err
		}
	}
	content, pipe := io.Pipe()
	ended := make(chan error, 1)
	u.pipe, u.result = pipe, sync.OnceValue(func() error { return <-ended })
	go func() {
		ended <- s.files.Apply(s.ctx, tools.Change{Change: editor.Change{Kind: editor.WriteFile, Path: name, NewMode: mode}, Content: content})
		_ = content.Close()
	}()
	_, err := u.Write(nil) // This waits for the first read of the content.
	return u, err
}

// Write sends the next bytes of the file.
func (u *upload) Write(p []byte) (int, error) {
	n, err := u.pipe.Write(p)
	u.offset += int64(n)
	if err != nil {
		err = cmp.Or(u.result(), err)
	}
	return n, err
}

// fill sends what comes before offset: the old content, and zeros past its end.
func (u *upload) fill(offset int64) error {
	if u.err != nil || offset == u.offset {
		return u.err
	}
	if offset < u.offset {
		return fault.New(fault.BadInput, "%s was not written: an upload must go from start to end, and this one went back to byte %d", u.path, offset)
	}
	if kept := min(offset, u.oldSize) - u.offset; kept > 0 {
		if err := u.old.seek(u.offset); err != nil {
			return err
		}
		n, err := io.CopyN(u, u.old.body, kept)
		if u.old.offset += n; err != nil {
			return err
		}
	}
	_, err := io.CopyN(u, zeros{}, offset-u.offset)
	return err
}

func (u *upload) WriteAt(p []byte, offset int64) (int, error) {
	if u.err != nil {
		return 0, sftp.ErrSSHFxFailure // The client has been told why.
	}
	if u.appends {
		offset = max(u.offset, u.size)
	}
	if u.err = u.fill(offset); u.err == nil {
		_, u.err = u.Write(p)
	}
	return len(p), u.session.status(u.err)
}

func (u *upload) truncate(size int64) error {
	if size < u.offset {
		u.err = u.fill(size)
	}
	u.size, u.oldSize = size, min(u.oldSize, size)
	return u.err
}

func (u *upload) info() editor.Info {
	return editor.Info{Name: path.Base(u.path), Mode: 0o644, Size: max(u.offset, u.size), Modified: time.Now().Unix()}
}

// TransferError implements [sftp.TransferError]. It comes before Close if the client has gone.
func (u *upload) TransferError(err error) { u.err = cmp.Or(u.err, err) }

func (u *upload) Close() error {
	u.session.mu.Lock()
	delete(u.session.uploads, u.path)
	u.session.mu.Unlock()
	if u.err != nil {
		_ = u.finish()
		return sftp.ErrSSHFxFailure
	}
	return u.session.status(u.finish())
}

// finish puts the file in place, unless anything has failed.
func (u *upload) finish() error {
	err := u.fill(max(u.offset, u.size))
	_ = u.old.Close()
	if err != nil {
		_ = u.pipe.CloseWithError(errors.New(err.Error())) // Never io.EOF, which would pass for the end.
		_ = u.result()
		return err
	}
	_ = u.pipe.Close()
	if err := u.result(); err != nil || u.attributes.Mode == nil && u.attributes.Times == nil {
		return err
	}
	return u.session.files.Apply(u.session.ctx, tools.Change{Change: u.attributes})
}
