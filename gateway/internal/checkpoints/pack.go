package checkpoints

import (
	"bufio"
	"compress/zlib"
	"crypto/rand"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"golang.org/x/sync/errgroup"
)

// A packWriter streams blobs into a new pack. go-git's encoder needs every object beforehand, so the entries
// are framed here. They are not compressed, which would take several times as long as all the rest.
type packWriter struct {
	name   string
	file   *os.File
	out    *bufio.Writer
	zlib   *zlib.Writer
	sha    hash.Hash
	buffer []byte
	// size is how much has been written, and crc the checksum of the entry so far.
	size    int64
	crc     uint32
	entries map[plumbing.Hash]packEntry
	// syncing has the disk take a large pack while the rest arrives.
	syncing errgroup.Group
}

type packEntry struct {
	offset int64
	crc    uint32
}

// packHeader is that of version 2. The count of objects at its end is filled in last.
const packHeader = "PACK\x00\x00\x00\x02\x00\x00\x00\x00"

const (
	packBufferSize = 256 << 10
	syncEvery      = 16 << 20
)

func newPackWriter(dir string) (*packWriter, error) {
	w := &packWriter{name: packPrefix + rand.Text(), sha: sha1.New(), buffer: make([]byte, packBufferSize), entries: map[plumbing.Hash]packEntry{}}
	var err error
	if w.file, err = os.OpenFile(filepath.Join(dir, w.name+".pack"), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	w.syncing.SetLimit(1)
	w.out = bufio.NewWriterSize(w.file, packBufferSize)
	w.zlib, _ = zlib.NewWriterLevel(w, zlib.NoCompression)
	_, _ = io.WriteString(w, packHeader) // It is only buffered.
	return w, nil
}

// Write appends to the entry that is being written.
func (w *packWriter) Write(p []byte) (int, error) {
	if w.size += int64(len(p)); w.size%syncEvery < int64(len(p)) && w.size >= syncEvery {
		w.syncing.TryGo(w.file.Sync)
	}
	w.crc = crc32.Update(w.crc, crc32.IEEETable, p)
	return w.out.Write(p)
}

func (w *packWriter) has(hash plumbing.Hash) bool {
	_, found := w.entries[hash]
	return found
}

// add reads a blob of size bytes, and keeps it unless stored reports that it is there already.
func (w *packWriter) add(content io.Reader, size int64, stored func(plumbing.Hash) bool) (hash plumbing.Hash, err error) {
	w.sha.Reset()
	w.sha.Write(append(strconv.AppendInt(append(w.buffer[:0], "blob "...), size, 10), 0))
	start := w.size
	for left, first := size, true; left > 0 || first; first = false {
		piece := w.buffer[:min(left, packBufferSize)]
		if _, err := io.ReadFull(content, piece); err != nil {
			return hash, err
		}
		w.sha.Write(piece)
		if left -= int64(len(piece)); left == 0 {
			if hash = plumbing.Hash(w.sha.Sum(nil)); stored(hash) {
				return hash, w.truncate(start)
			}
		}
		if first {
			w.beginEntry(size)
		}
		if _, err := w.zlib.Write(piece); err != nil {
			return hash, err
		}
	}
	err = w.zlib.Close()
	w.entries[hash] = packEntry{start, w.crc}
	return hash, err
}

// beginEntry writes a blob's type and size, as gitformat-pack(5) has them. A later write reports any error.
func (w *packWriter) beginEntry(size int64) {
	header := append(w.out.AvailableBuffer(), byte(plumbing.BlobObject)<<4|byte(size&0xf))
	if size >>= 4; size > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size))
	}
	w.crc = 0
	_, _ = w.Write(header)
	w.zlib.Reset(w)
}

// truncate takes back what was written after the first size bytes.
func (w *packWriter) truncate(size int64) error {
	if w.size == size {
		return nil
	}
	w.size = size
	flushErr := w.out.Flush()
	_, err := w.file.Seek(size, io.SeekStart)
	return errors.Join(flushErr, err, w.file.Truncate(size))
}

// finish completes the pack and its index, and flushes them to the disk.
func (w *packWriter) finish() error {
	if err := w.out.Flush(); err != nil {
		return err
	}
	if _, err := w.file.WriteAt(binary.BigEndian.AppendUint32(nil, uint32(len(w.entries))), int64(len(packHeader)-4)); err != nil {
		return err
	}
	var work errgroup.Group
	work.Go(w.file.Sync) // The disk is busy with the bulk while the checksum is made.
	work.Go(func() error {
		w.sha.Reset()
		if _, err := io.CopyBuffer(w.sha, io.NewSectionReader(w.file, 0, w.size), w.buffer); err != nil {
			return err
		}
		sum := w.sha.Sum(nil)
		if _, err := w.file.Write(sum); err != nil {
			return err
		}
		work.Go(w.file.Sync)
		return w.writeIndex(plumbing.Hash(sum))
	})
	return errors.Join(work.Wait(), w.syncing.Wait())
}

func (w *packWriter) writeIndex(packSum plumbing.Hash) error {
	var builder idxfile.Writer
	_ = builder.OnHeader(uint32(len(w.entries)))
	for hash, entry := range w.entries {
		builder.Add(hash, uint64(entry.offset), entry.crc)
	}
	if err := builder.OnFooter(packSum); err != nil {
		return err
	}
	index, err := builder.Index()
	if err != nil {
		return err
	}
	return writeSynced(filepath.Join(filepath.Dir(w.file.Name()), w.name+".idx"), func(out io.Writer) error {
		_, err := idxfile.NewEncoder(out).Encode(index)
		return err
	})
}

// writeSynced creates or replaces a file with what write gives it, and flushes it to the disk.
func writeSynced(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(write(out), out.Flush(), file.Sync(), file.Close())
}
