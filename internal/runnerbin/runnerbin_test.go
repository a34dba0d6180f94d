package runnerbin

import (
	"bytes"
	"compress/gzip"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sandgate/sandgate"
)

func tinySource(body string) fstest.MapFS {
	return fstest.MapFS{
		"go.mod":                      {Data: []byte("module tiny\n")},
		"cmd/sandgate-runner/main.go": {Data: []byte("package main\nfunc main() {" + body + "}\n")},
	}
}

// privateCache moves the runners' cache, but not Go's own, and returns its path.
func privateCache(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv(name, strings.TrimSpace(string(value)))
	}
	if runtime.GOOS == "darwin" {
		t.Setenv("HOME", t.TempDir())
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	root, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(root, "sandgate", "runners")
}

func quietStore(bundle, source fs.FS) *Store {
	return newStore(slog.New(slog.DiscardHandler), bundle, source)
}

func read(t *testing.T, s *Store, goos, goarch string) string {
	t.Helper()
	file, size, err := s.Open(t.Context(), goos, goarch)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil || int64(len(data)) != size {
		t.Errorf("read %d of %d bytes: %v", len(data), size, err)
	}
	return string(data)
}

func TestBuildsOnce(t *testing.T) {
	privateCache(t)
	t.Setenv("GOFLAGS", "-mod=vendor -race")
	t.Setenv("GOWORK", "/no/such/go.work")
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, nil))
	// Stores share only the cache, as processes do.
	stores := []*Store{newStore(log, fstest.MapFS{}, tinySource("")), newStore(log, fstest.MapFS{}, tinySource(""))}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := stores[0].Open(cancelled, runtime.GOOS, runtime.GOARCH); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled caller got %v", err)
	}
	var callers sync.WaitGroup
	for i := range 6 {
		callers.Go(func() {
			info, err := buildinfo.Read(strings.NewReader(read(t, stores[i%2], runtime.GOOS, runtime.GOARCH)))
			if err != nil || !strings.Contains(info.String(), "CGO_ENABLED=0") || !strings.Contains(info.String(), "-trimpath=true") {
				t.Errorf("built %v (%v)", info, err)
			}
		})
	}
	callers.Wait()
	if n := strings.Count(logged.String(), "building the runner"); n != 1 {
		t.Errorf("%d builds:\n%s", n, logged.String())
	}

	t.Setenv("PATH", "")
	if read(t, quietStore(fstest.MapFS{}, tinySource("")), runtime.GOOS, runtime.GOARCH) == "" {
		t.Error("a cached runner needs the toolchain")
	}
}

func TestBundleAndErrors(t *testing.T) {
	privateCache(t)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, "bundled")
	_ = packer.Close()
	s := quietStore(fstest.MapFS{"bundle/plan9-arm.gz": {Data: packed.Bytes()}}, tinySource("oops()"))
	if got := read(t, s, "plan9", "arm"); got != "bundled" {
		t.Errorf("got %q", got)
	}
	wantError := func(goos, want string) {
		t.Helper()
		if _, _, err := s.Open(t.Context(), goos, runtime.GOARCH); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wantError("../linux", "not a Go platform")
	wantError(runtime.GOOS, "undefined: oops")
	t.Setenv("PATH", "")
	wantError(runtime.GOOS, "no Go toolchain")
}

func TestDigestIgnoresOnlyTests(t *testing.T) {
	tested := tinySource("")
	tested["cmd/sandgate-runner/main_test.go"] = &fstest.MapFile{}
	tested["policy/testdata/case"] = &fstest.MapFile{}
	plain, _ := digest(tinySource(""))
	if got, err := digest(tested); got != plain || err != nil {
		t.Errorf("tests change the digest: %s, %s, %v", plain, got, err)
	}
	if got, _ := digest(tinySource("println()")); got == plain {
		t.Error("code does not change the digest")
	}
}

func TestBuildPrunesOldEntries(t *testing.T) {
	cache := privateCache(t)
	for days := 1; days <= 6; days++ {
		entry := filepath.Join(cache, fmt.Sprint("old", days))
		if err := errors.Join(os.MkdirAll(entry, 0o700), os.Chtimes(entry, time.Time{}, time.Now().AddDate(0, 0, -days))); err != nil {
			t.Fatal(err)
		}
	}
	read(t, quietStore(fstest.MapFS{}, tinySource("")), runtime.GOOS, runtime.GOARCH)
	if left, _ := fs.Glob(os.DirFS(cache), "old*"); !slices.Equal(left, []string{"old1", "old2", "old3"}) {
		t.Errorf("left %v", left)
	}
}

func TestRunnerSourceIsComplete(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`
	const module = "github.com/sandgate/sandgate/"
	for _, goos := range []string{"linux", "darwin"} {
		cmd := exec.Command("go", "list", "-deps", "-f", format, module+"cmd/sandgate-runner")
		cmd.Env = append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=0")
		cmd.Stderr = t.Output()
		files, err := cmd.Output()
		if err != nil || !strings.Contains(string(files), "cmd/sandgate-runner/") {
			t.Fatalf("go list gave %q, %v", files, err)
		}
		for file := range strings.FieldsSeq(string(files)) {
			if _, err := fs.Stat(sandgate.RunnerSource(), strings.TrimPrefix(file, module)); err != nil {
				t.Errorf("the runner needs %s: add its directory to source.go", file)
			}
		}
	}
}
