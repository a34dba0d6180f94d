package link

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/sandgate/sandgate/internal/wire"
)

// maxListingBytes bounds the packed entries of a whole tree.
const maxListingBytes = 192 << 20

// ListTree calls each with every directory of the sandbox's tree, and its packed entries, which are not checked.
func (r *Runner) ListTree(ctx context.Context, request wire.ListTree, each func(dir, packed string) error) (wire.Tree, error) {
	e, err := r.open(ctx, wire.Request{ListTree: &request}, maxOutputEvent, fileDeadline)
	if err != nil {
		return wire.Tree{}, err
	}
	defer e.close()
	in, left := bufio.NewReader(&download{exchange: e}), uint64(maxListingBytes)
	buffer := make([]byte, wire.ChunkSize)
	next := func() (string, error) {
		size, err := binary.ReadUvarint(in)
		if err != nil {
			return "", err
		}
		if size >= left {
			return "", wire.ErrTreeTooLarge
		}
		left -= size + 1
		var text strings.Builder
		text.Grow(int(min(size, wire.ChunkSize)))
		if _, err = io.CopyBuffer(&text, io.LimitReader(in, int64(size)), buffer); err == nil && uint64(text.Len()) < size {
			err = wire.ErrMalformedTree
		}
		return text.String(), err
	}
	for {
		dir, err := next()
		if errors.Is(err, io.EOF) && e.event.Tree != nil {
			return *e.event.Tree, nil
		}
		var packed string
		if err == nil {
			packed, err = next()
		}
		if err == nil {
			err = each(dir, packed)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return wire.Tree{}, wire.ErrMalformedTree
		} else if err != nil {
			return wire.Tree{}, err
		}
	}
}

// ReadTree returns the answer to a request, which the caller must bound and close.
func (r *Runner) ReadTree(ctx context.Context, request wire.ReadTree) (io.ReadCloser, error) {
	e, err := r.open(ctx, wire.Request{ReadTree: &request}, maxOutputEvent, fileDeadline)
	if err != nil {
		return nil, err
	}
	return &download{exchange: e}, nil
}
