package transfer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sandgate/sandgate/gateway/internal/tools"
)

// The flags of an entry in the file list of rsync's protocol 29. That is the last version
// in which the whole list comes first, and unframed.
const (
	rsyncSameMode   = 1 << 1
	rsyncMoreFlags  = 1 << 2
	rsyncSameUID    = 1 << 3
	rsyncSameGID    = 1 << 4
	rsyncSamePrefix = 1 << 5
	rsyncLongName   = 1 << 6
	rsyncSameTime   = 1 << 7
	rsyncSameMajor  = 1 << 8
	rsyncHardLinked = 1 << 9
	rsyncSameDevice = 1 << 10
	rsyncSmallMinor = 1 << 11
)

// The types of file in a mode.
const (
	modeType    = 0o170000
	modeFIFO    = 0o010000
	modeDir     = 0o040000
	modeRegular = 0o100000
	modeSymlink = 0o120000
	modeSocket  = 0o140000
)

const (
	maxRsyncText = 4096
	maxRsyncList = 64 << 20
)

// An rsyncList reads what a sending client says first, and keeps the bytes. After an error, every read gives zeros.
type rsyncList struct {
	from io.Reader
	raw  bytes.Buffer
	err  error
}

func (l *rsyncList) bytes(n uint32) []byte {
	if l.err == nil && (n > maxRsyncText || l.raw.Len() > maxRsyncList) {
		l.err = fmt.Errorf("a name is over %d bytes, or the list over %d", maxRsyncText, maxRsyncList)
	}
	data := make([]byte, min(n, maxRsyncText))
	if l.err == nil {
		_, l.err = io.ReadFull(l.from, data)
		l.raw.Write(data)
	}
	return data
}

func (l *rsyncList) byte() uint32  { return uint32(l.bytes(1)[0]) }
func (l *rsyncList) int32() uint32 { return binary.LittleEndian.Uint32(l.bytes(4)) }

func (l *rsyncList) skipLong() {
	if l.int32() == 0xffffffff {
		l.bytes(8)
	}
}

// read returns the files in the list. Which fields an entry has depends on the command's options.
func (l *rsyncList) read(c rsyncCommand) (files []tools.PlannedFile) {
	if c.has("m") || slices.ContainsFunc(c.options, func(o string) bool { return strings.HasPrefix(o, "--delete") }) {
		for size := l.int32(); size != 0; size = l.int32() { // the filter rules
			l.bytes(size)
		}
	}
	var name string
	var mode, total uint32
	for flags := l.byte(); flags != 0 && l.err == nil; flags = l.byte() {
		if flags&rsyncMoreFlags != 0 {
			flags |= l.byte() << 8
		}
		name = l.name(flags, name)
		l.skipLong() // the size
		if flags&rsyncSameTime == 0 {
			l.int32()
		}
		if flags&rsyncSameMode == 0 {
			mode = l.int32()
		}
		l.skipRest(c, flags, mode&modeType)
		file := tools.PlannedFile{Name: path.Clean("./" + name), IsDir: mode&modeType == modeDir}
		if c.has("p") && mode&modeType != modeSymlink {
			file.Mode = new(mode & 0o7777)
		}
		total += uint32(len(name))
		switch files = append(files, file); {
		case l.err != nil:
		case slices.Contains(strings.Split(name, "/"), "..") || strings.Contains(name, "\x00"):
			l.err = fmt.Errorf("%.200q is outside the target", name)
		case len(files) > tools.MaxTreeFiles || total > maxRsyncList:
			l.err = fmt.Errorf("it has over %d files, or %d bytes of names: copy a part at a time", tools.MaxTreeFiles, maxRsyncList)
		}
	}
	return files
}

// name reads a name, which may share its start with the last one.
func (l *rsyncList) name(flags uint32, last string) string {
	var shared int
	if flags&rsyncSamePrefix != 0 {
		shared = int(l.byte())
	}
	size := l.byte
	if flags&rsyncLongName != 0 {
		size = l.int32
	}
	if shared > len(last) {
		l.err = fmt.Errorf("a name repeats %d bytes of %.200q", shared, last)
		return ""
	}
	return last[:shared] + string(l.bytes(size()))
}

// skipRest reads the fields that follow an entry's mode.
func (l *rsyncList) skipRest(c rsyncCommand, flags, kind uint32) {
	if c.has("o") && flags&rsyncSameUID == 0 {
		l.int32()
	}
	if c.has("g") && flags&rsyncSameGID == 0 {
		l.int32()
	}
	hasNumbers := false
	switch kind {
	case modeDir, modeRegular:
	case modeSymlink:
		if c.has("l") {
			l.bytes(l.int32())
		}
	case modeFIFO, modeSocket:
		hasNumbers = slices.Contains(c.options, "--specials") || c.has("D") && !slices.Contains(c.options, "--no-specials")
	default:
		hasNumbers = c.has("D")
	}
	if hasNumbers {
		if flags&rsyncSameMajor == 0 {
			l.int32()
		}
		if flags&rsyncSmallMinor != 0 {
			l.byte()
		} else {
			l.int32()
		}
	}
	if c.has("H") && flags&rsyncHardLinked != 0 {
		if flags&rsyncSameDevice == 0 {
			l.skipLong()
		}
		l.skipLong()
	}
	if c.has("c") && kind == modeRegular {
		l.bytes(16)
	}
}
