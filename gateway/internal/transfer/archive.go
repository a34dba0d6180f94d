package transfer

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sandgate/sandgate/gateway/internal/tools"
	"github.com/sandgate/sandgate/internal/editor"
	"github.com/sandgate/sandgate/internal/fault"
)

// Pack writes a tar archive of a file or a directory, whose entries start with the last element
// of its path. Symlinks are stored as such. Sockets, FIFOs and devices are left out.
func Pack(ctx context.Context, files tools.Access, source string, w io.Writer) error {
	info, err := files.Lstat(ctx, source)
	if err != nil {
		return err
	}
	name := path.Base(source)
	if name == "/" || name == ".." {
		name = "."
	}
	archive := tar.NewWriter(w)
	if err := pack(ctx, files, archive, source, name, info); err != nil {
		return err
	}
	return archive.Close()
}

func pack(ctx context.Context, files tools.Access, archive *tar.Writer, source, name string, info editor.Info) error {
	header := &tar.Header{Name: name, Mode: int64(info.Permissions()), Uid: int(info.UID), Gid: int(info.GID), ModTime: time.Unix(info.Modified, 0)}
	switch info.Mode.Type() {
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, info.Link
		return archive.WriteHeader(header)
	case fs.ModeDir:
		entries, err := files.ListDir(ctx, source)
		if err != nil {
			return err
		}
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		err = archive.WriteHeader(header)
		for i := 0; err == nil && i < len(entries); i++ {
			err = pack(ctx, files, archive, child(source, entries[i].Name), child(name, entries[i].Name), entries[i])
		}
		return err
	case 0:
		body, err := openFile(ctx, files, source)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		header.Typeflag, header.Size = tar.TypeReg, info.Size
		if err = archive.WriteHeader(header); err == nil {
			_, err = copySized(archive, body, source, info.Size)
		}
		return err
	}
	return nil
}

// Unpack extracts a tar archive, which may be compressed with gzip or bzip2, into a directory that exists.
// It stops at the first entry that fails or would lead outside dir. Each file is whole or as it was.
func Unpack(ctx context.Context, files tools.Access, dir string, r io.Reader) error {
	info, within, err := files.Stat(ctx, dir)
	if err != nil {
		return err
	}
	if !info.Mode.IsDir() {
		return fault.New(fault.BadInput, "cannot extract into %s: it is not a directory", dir)
	}
	if r, err = decompress(r); err != nil {
		return notAnArchive(err)
	}
	// A directory gets its mode and time last, since filling it needs the one and changes the other.
	var dirs []editor.Change
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return notAnArchive(err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == tar.TypeDir && path.Clean("./"+header.Name) == "." {
			continue
		}
		change, err := entryChange(dir, header)
		if err != nil {
			return err
		}
		if change.Kind == editor.MakeDir {
			dirs = append(dirs, editor.Change{Kind: editor.SetAttributes, Path: change.Path, Mode: change.Mode, Times: change.Times})
			change.NewMode = new(*change.Mode | 0o700)
		}
		if err := files.Apply(ctx, tools.Change{Change: change, Content: archive, Within: within}); err != nil {
			return err
		}
	}
	for _, change := range slices.Backward(dirs) {
		if err := files.Apply(ctx, tools.Change{Change: change, Within: within}); err != nil {
			return err
		}
	}
	return nil
}

func notAnArchive(err error) error {
	return fault.New(fault.BadInput, "the input is not a whole tar archive, plain or compressed with gzip or bzip2: %v", err)
}

func decompress(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	switch head, _ := buffered.Peek(10); { // An error comes back with the next read.
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(head, []byte("BZh")) && bytes.HasSuffix(head, []byte("1AY&SY")):
		return bzip2.NewReader(buffered), nil
	}
	return buffered, nil
}

// entryChange returns the change that makes an archive's entry in dir.
func entryChange(dir string, header *tar.Header) (change editor.Change, err error) {
	change.Replace = true
	if change.Path, err = entryPath(dir, header.Name); err != nil {
		return change, err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		change.Kind, change.From = editor.MakeSymlink, header.Linkname
		return change, nil
	case tar.TypeLink:
		change.Kind = editor.MakeHardLink
		change.From, err = entryPath(dir, header.Linkname)
		return change, err
	case tar.TypeDir:
		change.Kind = editor.MakeDir
	case tar.TypeReg, tar.TypeGNUSparse:
		change.Kind = editor.WriteFile
	default:
		return change, fault.New(fault.BadInput, "the archive's entry %.200q is not a file, a directory or a link", header.Name)
	}
	change.Mode = new(uint32(header.Mode & 0o7777))
	change.Times = &editor.Times{Accessed: header.ModTime.Unix(), Modified: header.ModTime.Unix()}
	return change, nil
}

// entryPath places a name in dir. As in tar, a leading slash is dropped.
func entryPath(dir, name string) (string, error) {
	clean := path.Clean("./" + name)
	if clean == "." || clean == ".." || strings.HasPrefix(clean, "../") {
		return "", fault.New(fault.Forbidden, "the archive's entry %.200q is outside the target %s", name, dir)
	}
	return child(dir, clean), nil
}
