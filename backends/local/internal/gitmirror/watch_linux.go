package gitmirror

import "golang.org/x/sys/unix"

// A watcher tells whether anything in some directories has changed. It reads inotify itself, because
// the answer must include a change that was made just before the question.
type watcher struct {
	fd int
	// blind is set when the kernel's limits leave a directory unwatched.
	blind bool
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &watcher{fd: fd, blind: err != nil}
}

func (w *watcher) add(dir string) {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB
	if _, err := unix.InotifyAddWatch(w.fd, dir, events|unix.IN_DONT_FOLLOW); err == unix.ENOSPC {
		w.blind = true
	}
}

// take reports whether there may have been a change since the last call.
func (w *watcher) take() (changed bool) {
	var events [4096]byte
	for {
		if n, _ := unix.Read(w.fd, events[:]); n <= 0 {
			return changed || w.blind
		}
		changed = true
	}
}

func (w *watcher) close() { _ = unix.Close(w.fd) }
