package rig

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// An Image is made from this machine's own files, so that nothing is pulled.
// Each has a /tmp and a /workspace that every user can write to.
type Image string

const (
	// Busybox holds a static busybox and nothing else: no libc, no /etc/passwd.
	Busybox Image = "sandgate-test/busybox"
	// Tools holds bash, dash, git, make and the usual GNU programs. Busybox's
	// applets fill the gaps, from the end of the PATH.
	Tools Image = "sandgate-test/tools"
)

const toolsPrograms = `sh bash dash git make sleep cat cp mv rm ln ls mkdir rmdir chmod chown touch stat env id
	head tail wc sort uniq cut tr tee seq yes true false echo printf test [ pwd date dd base64 sha256sum od
	basename dirname readlink realpath mktemp mkfifo uname nohup timeout nice setsid sed grep find xargs tar gzip diff cmp`

func (d *Docker) importImage(image Image, fill func(*tree)) error {
	var archive bytes.Buffer
	t := &tree{w: tar.NewWriter(&archive), has: map[string]bool{"/": true}}
	t.dir("/tmp", 0o1777)
	t.dir("/workspace", 0o777)
	fill(t)
	if err := errors.Join(t.err, t.w.Close()); err != nil {
		return fmt.Errorf("make image %s: %w", image, err)
	}
	cmd := d.Command("import", "-c", "ENV PATH="+systemPath+":/usr/local/go/bin:/busybox", "-", string(image))
	cmd.Stdin = &archive
	_, err := output(cmd)
	return err
}

func busyboxTree(t *tree) { t.busybox("/bin") }

func toolsTree(t *tree) {
	t.busybox("/busybox")
	t.dir("/root", 0o700)
	t.dir("/etc", 0o755)
	t.file("/etc/passwd", 0o644, []byte("root:x:0:0:root:/root:/bin/bash\n"))
	t.file("/etc/group", 0o644, []byte("root:x:0:\n"))

	gitCore := t.run(find("git"), "--exec-path")
	programs := []string{"/bin/sh", filepath.Join(gitCore, "git-remote-http")}
	for _, name := range strings.Fields(toolsPrograms + " git-receive-pack git-upload-pack") {
		if path := find(name); path != "" {
			programs = append(programs, path)
		}
	}
	t.programs(programs)
	for _, root := range []string{gitCore, "/usr/share/git-core"} {
		t.fail(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err == nil {
				t.copy(path)
			}
			return err
		}))
	}
}

// A tree is a root file system being written as a tar archive.
type tree struct {
	w   *tar.Writer
	has map[string]bool
	err error // the first failure
}

func (t *tree) busybox(dir string) {
	program, err := os.ReadFile(find("busybox"))
	t.fail(err)
	t.dir(dir, 0o755)
	t.file(dir+"/busybox", 0o755, program)
	for _, applet := range strings.Fields(t.run(find("busybox"), "--list")) {
		t.link(dir+"/"+applet, "busybox")
	}
}

// programs adds this machine's programs, with their libraries.
func (t *tree) programs(programs []string) {
	// ldd fails if one of its arguments is a script, but still lists the rest.
	listing, _ := exec.Command("ldd", programs...).Output()
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(listing, -1) {
		t.copy(string(library[1]))
	}
	for _, path := range programs {
		t.copy(path)
	}
}

// copy adds one of this machine's paths, with every directory and link on the
// way to it and whatever it links to.
func (t *tree) copy(path string) {
	if t.has[path] || t.err != nil {
		return
	}
	t.copy(filepath.Dir(path))
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	t.fail(err)
	path = filepath.Join(parent, filepath.Base(path))
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		t.fail(err)
	case t.has[path]:
	case info.IsDir():
		t.dir(path, 0o755)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		t.fail(err)
		t.link(path, target)
		if !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		t.copy(target)
	default:
		data, err := os.ReadFile(path)
		t.fail(err)
		t.file(path, int64(info.Mode().Perm()), data)
	}
}

func (t *tree) dir(path string, mode int64) {
	t.add(tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: mode}, nil)
}

func (t *tree) link(path, target string) {
	t.add(tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target, Mode: 0o777}, nil)
}

func (t *tree) file(path string, mode int64, data []byte) {
	t.add(tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: mode, Size: int64(len(data))}, data)
}

func (t *tree) add(header tar.Header, data []byte) {
	if t.has[header.Name] {
		return
	}
	t.has[header.Name] = true
	header.Name = strings.TrimPrefix(header.Name, "/")
	t.fail(t.w.WriteHeader(&header))
	_, err := t.w.Write(data)
	t.fail(err)
}

func (t *tree) run(name string, args ...string) string {
	out, err := output(exec.Command(name, args...))
	t.fail(err)
	return out
}

func (t *tree) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}
