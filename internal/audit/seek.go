package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"time"
)

// blockSize is how much of a file is read at a time when going backward.
const blockSize = 256 << 10

// A snapshot is the files of the record at one moment, which can be read from any line in either direction.
// Lines are in the order of their seq, so one is found by binary search and no index is kept.
type snapshot struct {
	// files are oldest first. If current is not nil, it is the last of them.
	files   []rotatedFile
	current *os.File
}

// openSnapshot opens the current file before it lists the others, so that a rotation in between skips no lines.
func openSnapshot(dir string) (*snapshot, error) {
	current, err := os.Open(filepath.Join(dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		files, err := listRotated(dir)
		return &snapshot{files: files}, err
	} else if err != nil {
		return nil, err
	}
	var files []rotatedFile
	opened, err := current.Stat()
	if err == nil {
		files, err = listRotated(dir)
	}
	if err != nil {
		return nil, errors.Join(err, current.Close())
	}
	if i := slices.IndexFunc(files, func(f rotatedFile) bool {
		info, err := os.Stat(f.path)
		return err == nil && os.SameFile(info, opened)
	}); i >= 0 {
		files = files[:i]
	}
	return &snapshot{append(files, rotatedFile{last: math.MaxUint64}), current}, nil
}

func (s *snapshot) close() {
	if s.current != nil {
		_ = s.current.Close() // It was only read.
	}
}

// withFile passes read one of s.files, unless that has just been pruned.
func (s *snapshot) withFile(f rotatedFile, read func(*os.File, fs.FileInfo) error) (err error) {
	file := s.current
	if f.path != "" {
		if file, err = os.Open(f.path); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return read(file, info)
}

// A lineVisitor gets a line without its newline, which is good only during the call, and reports whether it wants more.
type lineVisitor func(seq uint64, line []byte) (more bool)

// forward visits the lines whose seq is above after, oldest first.
func (s *snapshot) forward(ctx context.Context, after uint64, visit lineVisitor) (err error) {
	more := true
	for _, f := range s.files {
		if f.last <= after || !more || err != nil {
			continue
		}
		err = s.withFile(f, func(file *os.File, info fs.FileInfo) error {
			return scanFrom(file, offsetAfter(file, info.Size(), after), info.Size(), func(seq uint64, line []byte) bool {
				more = ctx.Err() == nil && (seq <= after || visit(seq, line))
				return more
			})
		})
	}
	return errors.Join(err, ctx.Err())
}

// backward visits the lines whose seq is below before, newest first. It leaves out files that were last written before since.
func (s *snapshot) backward(ctx context.Context, before uint64, since time.Time, visit lineVisitor) (err error) {
	// The time of a file is coarser than that of a line.
	since = since.Add(-time.Minute)
	more := true
	for i, f := range slices.Backward(s.files) {
		if i > 0 && s.files[i-1].last >= before-1 || !more || err != nil {
			continue
		}
		err = s.withFile(f, func(file *os.File, info fs.FileInfo) error {
			if info.ModTime().Before(since) {
				return nil
			}
			return scanBack(ctx, file, offsetAfter(file, info.Size(), before-1), func(seq uint64, line []byte) bool {
				more = seq >= before || visit(seq, line)
				return more
			})
		})
	}
	return err
}

// offsetAfter returns where the first line of file with a seq above after begins, or where its last line ends.
func offsetAfter(file *os.File, size int64, after uint64) int64 {
	return int64(sort.Search(int(size), func(offset int) bool {
		found := true
		_ = scanFrom(file, lineStart(file, int64(offset)), size, func(seq uint64, _ []byte) bool { // The scan that follows reports a failure.
			found = seq > after
			return false
		})
		return found
	}))
}

// lineStart returns where the line that holds the byte at offset begins.
func lineStart(file *os.File, offset int64) int64 {
	block := make([]byte, 4<<10)
	for limit := max(offset-maxLine, 0); offset > limit; {
		start := max(offset-int64(len(block)), 0)
		n, _ := file.ReadAt(block[:offset-start], start) // The scan that follows reports a failure.
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1
		}
		offset = start
	}
	return offset
}

// scanFrom visits the whole lines between two offsets. It skips those that are not of the record.
func scanFrom(file *os.File, start, end int64, visit lineVisitor) error {
	lines := bufio.NewScanner(io.NewSectionReader(file, start, end-start))
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, _ bool) (advance int, line []byte, err error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i], nil
		} else if len(data) >= maxLine {
			return len(data), data[:0], nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		if seq := seqOf(lines.Bytes()); seq != 0 && !visit(seq, lines.Bytes()) {
			break
		}
	}
	return lines.Err()
}

// scanBack is scanFrom for the lines before end, last first.
func scanBack(ctx context.Context, file *os.File, end int64, visit lineVisitor) error {
	block := make([]byte, min(blockSize, end))
	for end > 0 && ctx.Err() == nil {
		start := max(end-int64(len(block)), 0)
		data := block[:end-start]
		if _, err := file.ReadAt(data, start); err != nil {
			return err
		}
		if start > 0 { // The first line may have begun earlier, so it is left to the next block.
			i := bytes.IndexByte(data[:len(data)-1], '\n')
			if i < 0 && len(block) < maxLine {
				block = make([]byte, 2*len(block))
				continue
			}
			data, start = data[i+1:], start+int64(i)+1
		}
		for _, line := range slices.Backward(slices.Collect(bytes.Lines(data))) {
			line, whole := bytes.CutSuffix(line, []byte("\n"))
			if seq := seqOf(line); whole && seq != 0 && !visit(seq, line) {
				return nil
			}
		}
		end = start
	}
	return ctx.Err()
}

// valueAtStart returns the text between key and end, for a field that the writer puts at the start of every line.
func valueAtStart(line []byte, key, end string) []byte {
	_, rest, _ := bytes.Cut(line[:min(len(line), 96)], []byte(key))
	value, _, _ := bytes.Cut(rest, []byte(end))
	return value
}

// seqOf returns the seq of a line without decoding it, or 0.
func seqOf(line []byte) uint64 {
	seq, err := strconv.ParseUint(string(valueAtStart(line, `,"seq":`, ",")), 10, 64)
	if err != nil {
		return 0
	}
	return seq
}

// After returns up to limit of the lines in dir whose seq is above seq, oldest first.
func After(ctx context.Context, dir string, seq uint64, limit int) (entries []Entry, err error) {
	s, err := openSnapshot(dir)
	if err != nil {
		return nil, err
	}
	defer s.close()
	err = s.forward(ctx, seq, func(_ uint64, line []byte) bool {
		if e, err := decode(line); err == nil {
			entries = append(entries, e)
		}
		return len(entries) < limit
	})
	return entries, err
}
