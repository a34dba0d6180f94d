package boot_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/backends"
	"github.com/sandgate/sandgate/backends/local"
	"github.com/sandgate/sandgate/internal/boot"
)

// A source serves its bytes for every platform.
type source struct {
	data     []byte
	platform string // the last one asked for
	halfway  func() // if set, called when half of data has been read
}

func (s *source) Open(_ context.Context, goos, goarch string) (io.ReadCloser, int64, error) {
	s.platform = goos + "/" + goarch
	half := len(s.data) / 2
	return io.NopCloser(io.MultiReader(bytes.NewReader(s.data[:half]), hook(s.halfway), bytes.NewReader(s.data[half:]))), int64(len(s.data)), nil
}

type hook func()

func (h hook) Read([]byte) (int, error) {
	if h != nil {
		h()
	}
	return 0, io.EOF
}

// standIn builds testdata/standin, and returns its path and its bytes.
func standIn(t testing.TB) (string, []byte) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sandgate-runner")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./testdata/standin")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, data
}

// A login is a local backend whose shell first runs a script, which ends by
// becoming the shell under test.
type login struct {
	*local.Backend
	script string
	opens  int
}

func newLogin(shell, tmp, prelude string) *login {
	return &login{Backend: local.New(), script: "export TMPDIR=\"" + tmp + "\"; " + prelude + "\necho; exec " + shell}
}

func (l *login) Open(ctx context.Context, stderr io.Writer) (backends.Stream, error) {
	l.opens++
	stream, err := l.Backend.Open(ctx, stderr)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(stream, "{ echo; "+l.script+"\n}\n"); err != nil {
		return nil, err
	}
	_, err = stream.Read(make([]byte, 1)) // Now the first shell reads no more.
	return stream, err
}

// stub returns a prelude that puts a script on the PATH in place of a program.
func stub(t *testing.T, program, script string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
		t.Fatal(err)
	}
	return `PATH="` + dir + `:$PATH"; `
}

// A description is what the stand-in says of itself.
type description struct {
	Path, Args       string
	Mode, PID, Umask int
}

// base is the directory in which the upload's private one was made.
func (d description) base() string { return filepath.Dir(filepath.Dir(d.Path)) }

// start starts the stand-in, checks that bytes pass unchanged, and ends it.
func start(t testing.TB, b backends.Backend, runners boot.Source, opts boot.Options) description {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	stream, err := boot.Start(ctx, b, runners, opts)
	cancel() // The stream outlives ctx.
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	out := bufio.NewReader(stream)
	line, _ := out.ReadBytes('\n')
	var self description
	if err := json.Unmarshal(line, &self); err != nil {
		t.Fatalf("the first line is %q: %v", line, err)
	}
	const sent = "\x00\xffexit\n"
	if _, err := io.WriteString(stream, sent); err != nil {
		t.Fatal(err)
	}
	if err := stream.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if echoed, _ := io.ReadAll(out); string(echoed) != sent {
		t.Errorf("the runner read %q, want %q", echoed, sent)
	}
	return self
}

func wantFailure(t *testing.T, b backends.Backend, runners boot.Source, opts boot.Options, words ...string) {
	t.Helper()
	stream, err := boot.Start(t.Context(), b, runners, opts)
	if err == nil {
		stream.Close()
		t.Fatal("the start succeeded")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%s holds %v (%v)", dir, left, err)
	}
}
