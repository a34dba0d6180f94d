package rig

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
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

// Publish serves an image that the engine does not have, from a registry on the
// engine's own loopback, and returns its name. It is Busybox with the file
// /pulled, and an entrypoint, a command and a health check that all fail.
func (d *Docker) Publish(t testing.TB) string {
	t.Helper()
	var layer bytes.Buffer
	files := &tree{w: tar.NewWriter(&layer), has: map[string]bool{"/": true}}
	files.dir("/tmp", 0o1777)
	files.file("/pulled", 0o644, []byte(rand.Text()))
	busyboxTree(files)
	check(t, errors.Join(files.err, files.w.Close()))

	digest := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	config := fmt.Appendf(nil, `{"os":"linux","architecture":%q,"rootfs":{"type":"layers","diff_ids":[%q]},
		"config":{"Entrypoint":["false"],"Cmd":["false"],"Healthcheck":{"Test":["CMD","false"]},"Volumes":{"/data":{}}}}`,
		runtime.GOARCH, digest(layer.Bytes()))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d},
		"layers":[{"mediaType":"application/vnd.oci.image.layer.v1.tar","digest":%q,"size":%d}]}`,
		manifestType, digest(config), len(config), digest(layer.Bytes()), layer.Len())

	routes := http.NewServeMux()
	serve := func(path, contentType string, data []byte) {
		routes.HandleFunc("GET /v2/"+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Docker-Content-Digest", digest(data))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		})
	}
	serve("{$}", "application/json", []byte("{}"))
	serve("app/manifests/latest", manifestType, manifest)
	serve("app/manifests/"+digest(manifest), manifestType, manifest)
	serve("app/blobs/"+digest(config), "application/octet-stream", config)
	serve("app/blobs/"+digest(layer.Bytes()), "application/octet-stream", layer.Bytes())

	listener, err := d.listen()
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String() + "/app"
}
