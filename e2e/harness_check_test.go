package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. It is long because it only tells a hang from a
// busy machine.
const patience = 2 * time.Minute

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %s, want %s", what, brief(got), brief(want))
	}
}

func contains(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q: %s", what, part, brief(got))
		}
	}
}

func lacks(t testing.TB, what, got, part string) {
	t.Helper()
	if strings.Contains(got, part) {
		t.Errorf("%s has %q: %s", what, part, brief(got))
	}
}

// brief shows a value, with the middle of a long one left out.
func brief[T any](value T) string {
	text := fmt.Sprintf("%#v", value)
	if len(text) > 2000 {
		return fmt.Sprintf("%s ...%d more... %s", text[:1000], len(text)-2000, text[len(text)-1000:])
	}
	return text
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// An outcome is how a program on this machine ended.
type outcome struct {
	stdout, stderr string
	code           int
}

// finish runs cmd to its end, whatever its exit code.
func finish(t testing.TB, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	noError(t, cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		noError(t, err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// writeFile writes a private file on this machine, and returns its path.
func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	noError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
