package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// megabytesIn reads a size from one of a process's files in /proc.
func megabytesIn(t testing.TB, pid int, file, field string) (size float64) {
	t.Helper()
	_, rest, _ := strings.Cut(readProc(pid, file), "\n"+field+":")
	_, err := fmt.Sscan(rest, &size)
	noError(t, err)
	return size * 1024 / 1e6
}

// runnerMegabytes is the resident memory of the two processes of the only
// runner there is. A page that they share counts once.
func runnerMegabytes(t testing.TB) (size float64) {
	t.Helper()
	found := 0
	for _, pid := range processTree(os.Getpid()) {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); strings.Contains(filepath.Base(program), "runner") {
			found++
			size += megabytesIn(t, pid, "smaps_rollup", "Pss")
		}
	}
	equal(t, "the number of runner processes", found, 2)
	return size
}

// BenchmarkCrowd has 200 callers run commands while a gigabyte of output is
// streamed, and another is cut down to a tool result. Any call that fails fails the benchmark.
func BenchmarkCrowd(b *testing.B) {
	onBoth(b, func(b *testing.B, s *sandbox, _ ways) {
		script, mcp := s.printsGigabyte(b), s.mcpOverHTTP(b)
		before := runnerMegabytes(b)
		callers := make([]func(), 200)
		for i := range callers {
			callers[i] = s.callsTrue(b)
		}
		var crowd tally
		for b.Loop() {
			var output sync.WaitGroup
			output.Go(func() { s.drainsStream(b, script) })
			output.Go(func() {
				contains(b, "the result", mcp.call(b, "sandbox_bash", input{"command": script}, false), "coverage")
			})
			crowd.add(5*time.Second, callers)
			output.Wait()
		}
		time.Sleep(4 * time.Second) // The runner gives memory back once it is idle.
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(crowd.calls.Load()), "calls")
		b.ReportMetric(megabytesIn(b, s.gateway.cmd.Process.Pid, "status", "VmHWM"), "gateway-peak-MB")
		b.ReportMetric(before, "runner-before-MB")
		b.ReportMetric(runnerMegabytes(b), "runner-after-MB")
	})
}

// BenchmarkManySandboxes compares a gateway of 100 containers with one of 10.
// Calls go to each of a gateway's sandboxes in turn.
func BenchmarkManySandboxes(b *testing.B) {
	fleet := func(size int) (*gateway, rival) {
		sandboxes := make([]*sandbox, size)
		for i := range sandboxes {
			s := onDocker(b)
			s.name, s.settings = fmt.Sprint("box", i), append(s.settings, spawnOn)
			sandboxes[i] = s
		}
		g := serve(b, setup{sandboxes: sandboxes})
		var calls []func()
		for _, s := range sandboxes {
			call := s.callsTrue(b)
			for range 10 {
				call()
			}
			calls = append(calls, call)
		}
		next := 0
		return g, rival{100, func() {
			calls[next%size]()
			next++
		}}
	}
	few, toFew := fleet(10)
	many, toMany := fleet(100)
	ms := inTurns(b, 10, toFew, toMany)
	b.ReportMetric(ms[0], "10-ms")
	b.ReportMetric(ms[1], "100-ms")
	b.ReportMetric(megabytesIn(b, few.cmd.Process.Pid, "status", "VmRSS"), "10-MB")
	b.ReportMetric(megabytesIn(b, many.cmd.Process.Pid, "status", "VmRSS"), "100-MB")
}
