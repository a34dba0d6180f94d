package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sandgate/sandgate/internal/fault"
	"github.com/sandgate/sandgate/internal/wire"
)

const (
	// claimFormat holds a wire.LinkID. Its width is fixed, so that one write replaces all of the last.
	claimFormat = "%32s %20d\n"
	// handoverTimeout is how long a new runner waits for a change that an earlier one has begun.
	handoverTimeout = 10 * time.Second
)

var errReplaced = fault.New(fault.Unreachable, "nothing ran: a newer connection serves the sandbox")

// A fence keeps a request that was held up on an old link from starting once a new link serves the
// sandbox. The runners of a sandbox share a file that names the newest link. Each reads it, under a
// shared lock, when it starts a command or changes a file.
type fence struct {
	// path is empty if the runner has no directory. The fence then lets everything pass.
	path string
	link wire.LinkID
	// claimed is the file as it was claimed. It shows a later claim even after the directory is removed.
	claimed *os.File
}

func newFence(dir string, link wire.LinkID) fence {
	if dir == "" {
		return fence{}
	}
	return fence{path: filepath.Join(dir, "link"), link: link}
}

// claim makes f's link the newest, and returns once no change from another is under way.
func (f *fence) claim() error {
	var err error
	if f.claimed, err = os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil //nolint:nilerr // A sandbox with a full disk must still run the command that frees it.
	}
	// The request that sets a runner up can be held up too.
	if last, ok := readClaim(f.claimed); ok && last.Series == f.link.Series && last.Number > f.link.Number {
		return errReplaced
	}
	_, _ = f.claimed.WriteAt(fmt.Appendf(nil, claimFormat, f.link.Series, f.link.Number), 0)
	fd := int(f.claimed.Fd())
	for began := time.Now(); errors.Is(syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > handoverTimeout {
			return fault.New(fault.Unreachable, "the runner of an earlier connection is still changing a file or starting a command: try again")
		}
	}
	_ = syscall.Flock(fd, syscall.LOCK_UN)
	return nil
}

func readClaim(file *os.File) (link wire.LinkID, ok bool) {
	var text [64]byte
	n, _ := file.ReadAt(text[:], 0)
	_, err := fmt.Sscan(string(text[:n]), &link.Series, &link.Number)
	return link, err == nil
}

// enter fails if a newer link serves the sandbox. Otherwise none begins to until leave is called.
func (f *fence) enter() (leave func(), err error) {
	// The file is opened anew since a command may have removed it, and since each lock needs its own.
	current, err := os.OpenFile(f.path, os.O_RDONLY|os.O_CREATE, 0o600)
	leave = func() {}
	if err == nil {
		_ = syscall.Flock(int(current.Fd()), syscall.LOCK_SH)
		leave = func() { _ = current.Close() }
	}
	for _, file := range []*os.File{current, f.claimed} {
		if newest, ok := readClaim(file); ok && newest != f.link {
			leave()
			return nil, errReplaced
		}
	}
	return leave, nil
}

// check is enter for a caller that needs no lock.
func (f *fence) check() error {
	leave, err := f.enter()
	if err == nil {
		leave()
	}
	return err
}

// A fencedUpload enters the fence at the end of its content, which is when the file changes. To enter
// sooner would let an upload on a frozen link keep a new link out.
type fencedUpload struct {
	content io.Reader
	fence   *fence
	leave   func()
}

func (u *fencedUpload) Read(p []byte) (int, error) {
	n, err := u.content.Read(p)
	if errors.Is(err, io.EOF) && u.leave == nil {
		if u.leave, err = u.fence.enter(); err == nil {
			err = io.EOF
		}
	}
	return n, err
}

// WriteTo keeps the whole chunks in which [io.Copy] would write the content itself.
func (u *fencedUpload) WriteTo(w io.Writer) (int64, error) {
	n, err := io.Copy(w, u.content)
	if err == nil && u.leave == nil {
		u.leave, err = u.fence.enter()
	}
	return n, err
}

func (u *fencedUpload) close() {
	if u.leave != nil {
		u.leave()
	}
}
