package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A sleeper is a silent command that only a signal ends. Its processes are found
// from outside the sandbox, by their argument, so no gateway is needed to see them.
type sleeper struct{ seconds string }

func newSleeper() sleeper { return sleeper{fmt.Sprintf("600.%09d", rand.IntN(1e9))} }

// script goes through env, since busybox's shell has a sleep of its own.
func (s sleeper) script() string { return "env sleep " + s.seconds }

// awaitCount waits until exactly want of the sleeper's processes run.
func (s sleeper) awaitCount(t testing.TB, want int) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d processes of %q run", want, s.script()), func() bool { return len(s.processes()) == want })
}

// processes returns the directory in /proc of each of the sleeper's processes.
func (s sleeper) processes() (dirs []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		argv, _ := os.ReadFile(file) // The process may have ended.
		if strings.HasSuffix(string(argv), "sleep\x00"+s.seconds+"\x00") {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	return dirs
}
