package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgate/sandgate/backends"
)

func open(t *testing.T, b *Backend, stderr io.Writer, script string) backends.Stream {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // The stream outlives ctx.
	s, err := b.Open(ctx, stderr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	if _, err := fmt.Fprintln(s, script); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestShellStartsClean(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "secret")
	t.Setenv("LC_TIME", "C")
	t.Setenv("TZ", "UTC")
	var stderr strings.Builder
	s := open(t, New(), &stderr, `echo "$PWD|$GITHUB_TOKEN|$LC_TIME|$TZ"; echo oops >&2`)
	if err := s.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	out, err := io.ReadAll(s)
	_ = s.Close()
	if err != nil || string(out) != "/||C|UTC\n" || stderr.String() != "oops\n" {
		t.Errorf("got %q, %q, %v", out, stderr.String(), err)
	}
}

func TestOutputEndsWithTheShell(t *testing.T) {
	out, err := io.ReadAll(open(t, New(), io.Discard, "sleep 1000 & echo last; exit"))
	if err != nil || string(out) != "last\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCloseLetsTheShellTidyUp(t *testing.T) {
	done := filepath.Join(t.TempDir(), "done")
	_ = open(t, New(), nil, "trap 'sleep 0.1; echo output; : >"+done+"' EXIT").Close()
	if _, err := os.Stat(done); err != nil {
		t.Error(err)
	}
}

func TestCloseKillsAndInterrupts(t *testing.T) {
	s := open(t, &Backend{grace: time.Millisecond}, nil, "trap '' TERM HUP; echo $$; exec sleep 1000")
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(s), &pid); err != nil {
		t.Fatal(err)
	}
	if group, err := syscall.Getpgid(pid); group != pid {
		t.Errorf("shell %d is in group %d (%v)", pid, group, err)
	}
	blocked := make(chan error)
	go func() { _, err := s.Read(make([]byte, 1)); blocked <- err }()
	go func() { _, err := s.Write(make([]byte, 4<<20)); blocked <- err }()
	_ = s.Close()
	for range 2 {
		if <-blocked == nil {
			t.Error("a blocked call succeeded")
		}
	}
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the shell is not reaped: %v", err)
	}
}
