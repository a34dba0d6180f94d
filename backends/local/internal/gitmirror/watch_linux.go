package gitmirror

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// A watcher tells whether anything in some directories has changed. It reads inotify itself, because
// the answer must include a change that was made just before the question.
type watcher struct {
	fd int
	// blind is set when the kernel's limits leave a directory unwatched.
	blind bool
	// entries holds, for each watch that addEntry made, the only names that count.
	entries map[int]map[string]bool
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &watcher{fd: fd, blind: err != nil, entries: map[int]map[string]bool{}}
}

// add watches all that is in dir. It returns the watch's number, which is negative if there is none.
func (w *watcher) add(dir string) int {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB
	watch, err := unix.InotifyAddWatch(w.fd, dir, events|unix.IN_DONT_FOLLOW)
	if err == unix.ENOSPC {
		w.blind = true
	}
	return watch
}

// addEntry watches one name in a directory, so that other work there starts no pass.
func (w *watcher) addEntry(dir, name string) {
	if watch := w.add(dir); watch >= 0 {
		if w.entries[watch] == nil {
			w.entries[watch] = map[string]bool{}
		}
		w.entries[watch][name] = true
	}
}

// take reports whether there may have been a change since the last call.
func (w *watcher) take() (changed bool) {
	var events [4096]byte
	for {
		n, _ := unix.Read(w.fd, events[:])
		if n <= 0 {
			return changed || w.blind
		}
		for rest := events[:n]; len(rest) > 0 && !changed; {
			// An event is a watch, a mask, a cookie and a length, then a padded name of that length.
			names := w.entries[int(binary.NativeEndian.Uint32(rest))]
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			changed, rest = names == nil || len(name) == 0 || names[string(name)], rest[end:]
		}
	}
}

func (w *watcher) close() { _ = unix.Close(w.fd) }
