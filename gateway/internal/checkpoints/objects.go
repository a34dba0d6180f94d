package checkpoints

import (
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const packPrefix = "pack-"

// A pack is a finished one, open for reading.
type pack struct {
	name  string
	file  *os.File
	index *idxfile.MemoryIndex
	// size counts the index too.
	size int64
}

// objects are the blobs of a store. They stay readable until close, even if their files are removed.
type objects struct {
	packs []*pack
	// fresh takes new blobs. It is nil if there are to be none.
	fresh *packWriter
}

func openObjects(dir string, names []string) (*objects, error) {
	o := &objects{}
	for _, name := range names {
		p, err := openPack(dir, name)
		if err != nil {
			o.close()
			return nil, err
		}
		o.packs = append(o.packs, p)
	}
	return o, nil
}

func openPack(dir, name string) (*pack, error) {
	p := &pack{name: name, index: idxfile.NewMemoryIndex()}
	index, err := os.Open(filepath.Join(dir, name+".idx"))
	if err != nil {
		return nil, damaged(err)
	}
	defer index.Close()
	if err := idxfile.NewDecoder(index).Decode(p.index); err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", index.Name(), err))
	}
	if p.file, err = os.Open(filepath.Join(dir, name+".pack")); err != nil {
		return nil, damaged(err)
	}
	for _, file := range []*os.File{index, p.file} {
		if info, err := file.Stat(); err == nil {
			p.size += info.Size()
		}
	}
	return p, nil
}

// hashes returns the names of the pack's objects.
func (p *pack) hashes() iter.Seq[plumbing.Hash] {
	return func(yield func(plumbing.Hash) bool) {
		for _, names := range p.index.Names {
			for name := range slices.Chunk(names, len(plumbing.ZeroHash)) {
				if !yield(plumbing.Hash(name)) {
					return
				}
			}
		}
	}
}

func damaged(err error) error {
	return fmt.Errorf("the stored checkpoints cannot be read: %w", err)
}

func (o *objects) close() {
	for _, p := range o.packs {
		_ = p.file.Close()
	}
	if o.fresh != nil {
		_ = o.fresh.file.Close()
	}
}

func (o *objects) has(hash plumbing.Hash) bool {
	for _, p := range o.packs {
		if found, _ := p.index.Contains(hash); found {
			return true
		}
	}
	return o.fresh.has(hash)
}

// add stores a blob of size bytes, unless it is there already.
func (o *objects) add(content io.Reader, size int64) (plumbing.Hash, error) {
	return o.fresh.add(content, size, o.has)
}

// open returns a blob and its size. Reading fails at the end if it is damaged.
func (o *objects) open(hash plumbing.Hash) (io.Reader, int64, error) {
	for _, p := range o.packs {
		if offset, err := p.index.FindOffset(hash); err == nil {
			return openBlob(p.file, offset)
		}
	}
	if o.fresh == nil || !o.fresh.has(hash) {
		return nil, 0, damaged(fmt.Errorf("object %s is missing", hash))
	}
	if err := o.fresh.out.Flush(); err != nil {
		return nil, 0, err
	}
	return openBlob(o.fresh.file, o.fresh.entries[hash].offset)
}

func openBlob(file *os.File, offset int64) (io.Reader, int64, error) {
	scanner := packfile.NewScanner(io.NewSectionReader(file, 0, math.MaxInt64))
	header, err := scanner.SeekObjectHeader(offset)
	if err != nil {
		return nil, 0, damaged(fmt.Errorf("%s: %w", file.Name(), err))
	}
	content, err := scanner.ReadObject()
	if err != nil {
		return nil, 0, damaged(fmt.Errorf("%s: %w", file.Name(), err))
	}
	return &blobReader{content: content, file: file.Name()}, header.Length, nil
}

// A blobReader gives its buffers back at the end of the blob, so it need not be closed.
type blobReader struct {
	content io.ReadCloser
	file    string
	err     error
}

func (b *blobReader) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	if n, b.err = b.content.Read(p); b.err != nil {
		_ = b.content.Close()
		if b.err != io.EOF { //nolint:errorlint // A Reader never wraps it.
			b.err = damaged(fmt.Errorf("%s: %w", b.file, b.err))
		}
	}
	return n, b.err
}
