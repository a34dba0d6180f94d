package checkpoints

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// filesPerRequest bounds the size of a request.
	filesPerRequest = 8192
	// readAttempts is how often a file is read that is cut short each time.
	readAttempts = 5
)

// fetch gives each wanted file its hash. Unless the store is empty it first asks
// for hashes alone, so that a file that was only touched, moved or put back is not sent again.
func (c *capture) fetch(ctx context.Context) error {
	for batch := range slices.Chunk(c.wanted, filesPerRequest) {
		var err error
		if len(c.objects.packs) > 0 {
			batch, err = c.read(ctx, batch, true)
		}
		for attempt := 0; err == nil && len(batch) > 0; attempt++ {
			if attempt == readAttempts {
				return fault.New(fault.Conflict, "%q kept changing while it was read: try again", wire.TreePath(batch[0].dir.path, batch[0].Name))
			}
			batch, err = c.read(ctx, batch, false)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return wire.ErrMalformedTree
		} else if err != nil {
			return err
		}
	}
	return nil
}

// read asks for files, or for their hashes, and returns those that are still wanted.
func (c *capture) read(ctx context.Context, files []wantedFile, hashes bool) (missing []wantedFile, err error) {
	request := wire.ReadTree{GitDir: c.tree.GitDir, Hashes: hashes}
	for _, file := range files {
		request.Paths.Add(wire.TreePath(file.dir.path, file.Name))
	}
	answer, err := c.runner.ReadTree(ctx, request)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	in := bufio.NewReader(answer)
	for _, file := range files {
		done, err := c.receive(in, file.entry, hashes)
		if err != nil {
			return nil, err
		}
		if !done {
			missing = append(missing, file)
		}
	}
	return missing, nil
}

// receive reads the answer about one file, and reports whether that settles its entry.
func (c *capture) receive(in *bufio.Reader, file *entry, hashOnly bool) (done bool, err error) {
	header, err := in.Peek(1 + wire.EntryFixedBytes)
	if err != nil {
		return false, err
	}
	var got entry
	if _, err := got.Cut(string(header)); err != nil {
		return false, err
	}
	_, _ = in.Discard(len(header))
	switch {
	case got.Mode.IsDir():
		file.Name = ""
		return true, nil
	case got.LeftOut != 0:
		file.LeftOut, file.Size, file.Stamp = got.LeftOut, 0, 0
		return true, nil
	case got.Mode&fs.ModeSymlink != 0 && got.Size > wire.MaxPathBytes:
		return false, wire.ErrMalformedTree
	case got.Size > c.maxSize-c.received:
		return false, tooLarge(c.maxSize)
	case hashOnly:
		var hash plumbing.Hash
		_, err = io.ReadFull(in, hash[:])
		got.Hash = hash
	default:
		c.received += got.Size
		got.Hash, err = c.objects.add(in, got.Size)
	}
	if err != nil {
		return false, err
	}
	if cutShort, err := in.ReadByte(); err != nil || cutShort != 0 || hashOnly && !c.objects.has(got.Hash) {
		return false, err
	}
	got.Name = file.Name
	*file = got
	return true, nil
}
