package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// The search is made from outside: to look from inside, the sandbox would need the token.
func TestGitGateLeavesNoTokenInTheSandbox(t *testing.T) {
	rig.Need(t, rig.Root)
	behindGate(t, func(t *testing.T, g gated) {
		g.sh(t, "cd app && GIT_TRACE_CURL=$PWD/trace GIT_TRACE_REDACT=0 git push -q origin HEAD:topic")

		// The forge holds a fetch, so that git is searched in the middle of one.
		arrived, mark := make(chan struct{}), rand.Text()
		g.forge.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			close(arrived)
			<-r.Context().Done()
			return true
		})
		g.sh(t, "git -C app -c test.mark="+mark+" fetch >/dev/null 2>&1 &")
		eventually(t, "the fetch has arrived", func() bool {
			select {
			case <-arrived:
				return true
			default:
				return false
			}
		})

		secrets := []string{g.forge.Token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + g.forge.Token))}
		g.sh(t, `{ env; find "$PWD/app" ~/.[!.]* "$TMPDIR" "${GIT_CONFIG_SYSTEM%/*}" -type f -exec cat {} +; } >found; true`)
		found := g.get(t, "found")
		contains(t, "the environment and files", found, "SANDGATE_SANDBOX=", "insteadOf", "Send header: POST")
		for _, secret := range secrets {
			lacks(t, "the environment and files", found, secret)
			lacks(t, "the gateway's log", g.gateway.log(), secret)
		}

		processes := sandboxProcesses(mark)
		if len(processes) < 3 || !slices.ContainsFunc(processes, func(pid int) bool { return memoryHolds(t, pid, mark) }) {
			t.Fatalf("the search of %v misses the runner or git", processes)
		}
		for _, pid := range processes {
			if memoryHolds(t, pid, secrets...) {
				t.Errorf("the token is in the memory of %q", readProc(pid, "cmdline"))
			}
		}
		equal(t, "whether the gateway holds the token", memoryHolds(t, g.gateway.cmd.Process.Pid, secrets...), true)
	}, "lock: unlocked")
}

// readProc returns one of a process's files, or "" if it has ended.
func readProc(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

// processTree returns pid and its descendants, parents first.
func processTree(pid int) []int {
	tree := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, word := range strings.Fields(string(children)) {
			child, _ := strconv.Atoi(word)
			tree = append(tree, processTree(child)...)
		}
	}
	return tree
}

// sandboxProcesses returns the runner, among this test's descendants, that has a
// process with mark in its arguments, and all that is below it.
func sandboxProcesses(mark string) []int {
	for _, pid := range processTree(os.Getpid()) {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); !strings.Contains(filepath.Base(program), "runner") {
			continue
		}
		if tree := processTree(pid); slices.ContainsFunc(tree, func(pid int) bool { return strings.Contains(readProc(pid, "cmdline"), mark) }) {
			return tree
		}
	}
	return nil
}

// memoryHolds reports whether any of texts is in a process's writable memory.
func memoryHolds(t testing.TB, pid int, texts ...string) bool {
	t.Helper()
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	noError(t, err)
	defer memory.Close()
	const step, overlap = 1 << 20, 1 << 10
	window := make([]byte, step+overlap)
	for line := range strings.Lines(readProc(pid, "maps")) {
		var from, to int64
		var mode string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); err != nil || !strings.HasPrefix(mode, "rw") {
			continue
		}
		for ; from < to; from += step {
			n, _ := memory.ReadAt(window[:min(step+overlap, to-from)], from)
			if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(window[:n], []byte(text)) }) {
				return true
			}
		}
	}
	return false
}
