package editor

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/fault"
)

func TestWritesStayUnderTheRoots(t *testing.T) {
	_, outside := setup(t, "a")
	base := filepath.Dir(outside)
	root := base + "/fi" // a prefix of the outside file's path
	check(t, os.Mkdir(root, 0o755))
	for name, target := range map[string]string{"link": outside, "up": "..", "dangling": "../new/file", "loop": "loop"} {
		check(t, os.Symlink(target, root+"/"+name))
	}
	e := New([]string{root})
	for _, path := range []string{"/../file", "/link", "/up/new", "/dangling", "/missing/../link", "/up/../x", "le"} {
		path = root + path
		wantFault(t, e.Put(path, strings.NewReader("x"), nil), fault.Forbidden, "`writable`")
		for _, r := range []Request{creating(path, "x"), replacing(path, "a", "x"), inserting(path, 0, "x")} {
			refused(t, e, r, fault.Forbidden, "`writable`")
		}
	}
	wantFault(t, e.Put(root+"/loop", strings.NewReader("x"), nil), fault.BadInput, "symbolic links")
	refused(t, e, creating(root+"/dir/", ""), fault.BadInput, "names a directory")
	wantFault(t, e.Remove(root+"/up/file"), fault.Forbidden, "`writable`")
	wantFault(t, e.Remove(root), fault.Forbidden, "inside")
	do(t, e, viewing(root+"/link"))
	check(t, e.Remove(root+"/link"))
	check(t, New([]string{root + "/up"}).CheckRoots(outside, outside))
	check(t, New([]string{"/"}).CheckRoots(outside, outside))
	wantFile(t, outside, "a")
	wantNames(t, base, "fi file")
	wantNames(t, root, "dangling loop up")
}

func TestWriteKeepsTheFilesIdentity(t *testing.T) {
	e, path := setup(t, "a")
	if os.Getuid() == 0 {
		check(t, os.Chown(path, 1234, 4321))
	}
	check(t, os.Chmod(path, 0o755))
	hasAttribute := unix.Setxattr(path, "user.note", []byte("kept"), 0) == nil
	check(t, os.Symlink("file", path+".link"))
	reader, err := e.Open(path)
	check(t, err)
	defer func() { check(t, reader.Close()) }()
	var before, after unix.Stat_t
	check(t, unix.Stat(path, &before))

	do(t, e, replacing(path+".link", "a", "b"))
	wantFile(t, path, "b")
	check(t, e.Put(path+".link", strings.NewReader("\x00c"), nil))
	wantFile(t, path, "\x00c")

	check(t, unix.Stat(path, &after))
	if after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid {
		t.Errorf("before %+v, after %+v", before, after)
	}
	if n, err := unix.Getxattr(path, "user.note", nil); hasAttribute && n != len("kept") {
		t.Errorf("the extended attribute is lost: %v", err)
	}
	if old, _ := io.ReadAll(reader); string(old) != "a" {
		t.Errorf("an earlier reader saw %q, so the write was not atomic", old)
	}
}

func TestHardLinksStayLinked(t *testing.T) {
	e, path := setup(t, "a b")
	check(t, os.Link(path, path+"2"))
	do(t, e, replacing(path, "a", "longer"))
	wantFile(t, path+"2", "longer b")
	check(t, e.Put(path, strings.NewReader("c"), nil))
	wantFile(t, path+"2", "c")
	wantNames(t, filepath.Dir(path), "file file2")
}

func TestFailedPutLeavesNothing(t *testing.T) {
	e, path := setup(t, "old")
	for _, p := range []string{path, path + ".d/deep/new"} {
		cut := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("cut off")))
		wantFault(t, e.Put(p, cut, nil), fault.Internal, "cut off")
	}
	wantFault(t, e.Put(path, iotest.ErrReader(fault.New(fault.TooLarge, "too big")), nil), fault.TooLarge, "too big")
	wantFault(t, e.Put(path+"/below", strings.NewReader(""), nil), fault.BadInput, "not a directory")
	wantFile(t, path, "old")
	wantNames(t, filepath.Dir(path), "file")
}

func TestListAndRemove(t *testing.T) {
	e, path := setup(t, "abc")
	dir := filepath.Dir(path)
	check(t, e.Put(dir+"/.dir/x", strings.NewReader(""), nil))
	check(t, os.Symlink("file", dir+"/link"))
	check(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	got, err := e.List(dir)
	check(t, err)
	if want := []Entry{{".dir", "dir", 0}, {"file", "file", 3}, {"link", "symlink", 0}, {"pipe", "other", 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	wantFault(t, e.Remove(dir+"/.dir"), fault.Conflict, "not empty")
	wantFault(t, e.Remove(dir+"/none"), fault.NotFound, "does not exist")
	for _, name := range []string{"/.dir/x", "/.dir/", "/link", "/pipe"} {
		check(t, e.Remove(dir+name))
	}
	wantNames(t, dir, "file")
}

func TestPermissions(t *testing.T) {
	if os.Getuid() == 0 {
		rerunUnprivileged(t)
		return
	}
	e, path := setup(t, "a")
	dir := filepath.Dir(path)
	check(t, os.Chmod(path, 0o444))
	refused(t, e, replacing(path, "a", "b"), fault.Forbidden, "permission denied")

	check(t, os.Chmod(path, 0o644))
	check(t, os.Chmod(dir, 0o555))
	t.Cleanup(func() { check(t, os.Chmod(dir, 0o755)) })
	do(t, e, replacing(path, "a", "in place"))
	wantFile(t, path, "in place")
	refused(t, e, creating(path+"2", ""), fault.Forbidden, "permission denied")
}

// rerunUnprivileged runs t in a copy of the test binary, as a user whom permissions bind.
func rerunUnprivileged(t *testing.T) {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "editor-test")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o777))
	self, err := os.Executable()
	check(t, err)
	binary, err := os.ReadFile(self)
	check(t, err)
	check(t, os.WriteFile(dir+"/test", binary, 0o755))
	check(t, os.Chmod(dir+"/test", 0o755))
	cmd := exec.CommandContext(t.Context(), dir+"/test", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
}
