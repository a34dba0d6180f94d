package tree

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/sandgate/sandgate/internal/wire"
)

// The most that is read of an index, and of git's other files.
const (
	maxIndexBytes = 512 << 20
	maxTextBytes  = 4 << 20
)

// A repository is the git directory of one worktree.
type repository struct {
	// own has the index and HEAD, and common the refs and objects. They differ in a linked worktree.
	own, common string
	// tracked returns the sorted paths in the index.
	tracked func() []string
}

// openRepository returns the repository whose worktree has its top at dir, or nil.
func openRepository(dir string) *repository {
	own := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(readText(own), "gitdir: "); ok {
		own = relativeTo(dir, target)
	}
	own, err := filepath.EvalSymlinks(own)
	if err != nil {
		return nil
	}
	common, err := filepath.EvalSymlinks(relativeTo(own, readText(own+"/commondir")))
	if err != nil || !exists(own+"/HEAD") || !exists(common+"/objects") || !exists(common+"/refs") {
		return nil
	}
	r := &repository{own: own, common: common}
	r.tracked = sync.OnceValue(r.readTracked)
	return r
}

// tracks reports whether the index has a path itself, and whether it has any below it.
func (r *repository) tracks(path string) (itself, below bool) {
	if r == nil {
		return false, false
	}
	paths := r.tracked()
	_, itself = slices.BinarySearch(paths, path)
	i, _ := slices.BinarySearch(paths, path+"/")
	return itself, i < len(paths) && strings.HasPrefix(paths[i], path+"/")
}

func (r *repository) readTracked() []string {
	hashSize := 20
	if strings.EqualFold(setting(readText(r.common+"/config"), "objectformat"), "sha256") {
		hashSize = 32
	}
	paths := indexPaths(readUpTo(r.own+"/index", maxIndexBytes), hashSize)
	// A split index keeps most of its paths in a shared one.
	files, _ := os.ReadDir(r.own)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "sharedindex.") {
			paths = append(paths, indexPaths(readUpTo(r.own+"/"+file.Name(), maxIndexBytes), hashSize)...)
			slices.Sort(paths)
		}
	}
	return paths
}

// indexPaths returns the paths in an index of version 2, 3 or 4, as far as it can be read. See gitformat-index(5).
func indexPaths(index string, hashSize int) (paths []string) {
	const headerSize, statSize, extendedFlag = 12, 40, 0x40
	if len(index) < headerSize || index[:4] != "DIRC" {
		return nil
	}
	compressed, count := index[7] == 4, binary.BigEndian.Uint32([]byte(index[8:headerSize]))
	rest, previous := index[headerSize:], ""
	for range count {
		at := statSize + hashSize + 2
		if len(rest) < at+3 {
			break
		}
		if rest[at-2]&extendedFlag != 0 {
			at += 2
		}
		shared := ""
		if compressed {
			strip := int(rest[at] & 0x7f)
			for ; rest[at]&0x80 != 0 && at+1 < len(rest) && strip <= len(previous); at++ {
				strip = (strip+1)<<7 | int(rest[at+1]&0x7f)
			}
			shared, at = previous[:max(0, len(previous)-strip)], at+1
		}
		name, _, ended := strings.Cut(rest[at:], "\x00")
		if at += len(name) + 1; !compressed {
			at = (at + 7) &^ 7
		}
		if previous = shared + name; !ended || at > len(rest) || len(previous) > wire.MaxPathBytes {
			break
		}
		paths, rest = append(paths, previous), rest[at:]
	}
	return paths
}

var settingLine = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]*=[ \t]*"?([^"\r\n#;]*)`)

// setting returns the last value of a key in git's configuration, in whichever section.
func setting(config, key string) (value string) {
	for _, match := range settingLine.FindAllStringSubmatch(config, -1) {
		if strings.EqualFold(match[1], key) {
			value = strings.TrimSpace(match[2])
		}
	}
	return value
}

// readText returns the start of a regular file, and "" for anything else. It never blocks.
func readText(path string) string { return readUpTo(path, maxTextBytes) }

func readUpTo(path string, limit int64) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	var text strings.Builder
	text.Grow(int(min(info.Size(), limit)))
	_, _ = io.Copy(&text, io.LimitReader(file, min(info.Size(), limit)))
	return text.String()
}

// relativeTo returns the path that a line of one of git's files in dir names.
func relativeTo(dir, line string) string {
	if line = strings.TrimRight(line, "\r\n"); filepath.IsAbs(line) {
		return line
	}
	return filepath.Join(dir, line)
}

// below returns the relative path of what is inside dir.
func below(dir, path string) (string, bool) {
	if rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/"); ok {
		return rest, true
	}
	return "", false
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
