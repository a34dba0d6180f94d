package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// FileName is the name of the file that is being written.
	FileName = "audit.jsonl"
	// headName is the file that says how far the record had got when it was last synced.
	headName = "audit.head"
	// maxLine is far above any line that the gateway writes.
	maxLine = 4 << 20
)

// A rotatedFile is a finished file of the record. Its name holds last, the seq of its last line.
type rotatedFile struct {
	path string
	last uint64
}

func rotatedName(last uint64) string { return fmt.Sprintf("audit-%012d.jsonl", last) }

// listRotated returns the rotated files in dir, oldest first.
func listRotated(dir string) (files []rotatedFile, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "audit-"), ".jsonl")
		if last, err := strconv.ParseUint(digits, 10, 64); err == nil && entry.Name() == rotatedName(last) {
			files = append(files, rotatedFile{filepath.Join(dir, entry.Name()), last})
		}
	}
	return files, err
}

// A head is the content of audit.head. It lets Verify notice lines that were cut from the end.
type head struct {
	Version int `json:"v"`
	link
}

// loadHead returns the seq and hash of the last synced line, or zero if audit.head cannot be read.
func loadHead(dir string) link {
	var h head
	data, err := os.ReadFile(filepath.Join(dir, headName))
	if err != nil || json.Unmarshal(data, &h) != nil {
		return link{}
	}
	return h.link
}

func saveHead(dir string, at link) error {
	data, err := json.Marshal(head{version, at})
	if err != nil {
		return err
	}
	path := filepath.Join(dir, headName)
	if err := os.WriteFile(path+".new", append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// A fileEnd describes the end of a file, which a crash may have left in the middle of a line.
type fileEnd struct {
	// last is the seq and hash of the last readable line, or zero.
	last link
	// torn counts the bytes after the last newline. unended is set if they are a valid line that lacks only its newline.
	torn    int64
	unended bool
}

func readTail(path string) (t fileEnd, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return t, err
	}
	data := make([]byte, min(info.Size(), maxLine))
	if _, err := file.ReadAt(data, info.Size()-int64(len(data))); err != nil {
		return t, err
	}
	t.torn = int64(len(data) - bytes.LastIndexByte(data, '\n') - 1)
	for final := true; len(data) > 0; final = false {
		start := bytes.LastIndexByte(data, '\n') + 1
		e, err := decode(data[start:])
		if errors.Is(err, errNewer) {
			return t, fmt.Errorf("%s cannot be continued: %w", path, err)
		} else if err == nil {
			t.last, t.unended = link{e.Seq, e.Hash}, final
			break
		}
		data = data[:max(start-1, 0)]
	}
	return t, nil
}
