package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const outOfMemoryNotice = "sandgate: the sandbox ran out of memory during this command, and the kernel killed a process: use less at once, or raise the sandbox's memory limit"

// An oomCounter reads how many processes of the runner's control group the kernel has killed for lack
// of memory. Where the system does not show that, the count stays 0.
type oomCounter struct{ file *os.File }

func openOOMCounter() oomCounter {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		name, known := map[string]string{"": "memory.events", "memory": "memory.oom_control"}[controller] // Versions 2 and 1.
		if !known {
			continue
		}
		// A container may see its own group at the root.
		for _, dir := range []string{group, "/"} {
			if file, err := os.Open(filepath.Join("/sys/fs/cgroup", controller, dir, name)); err == nil {
				return oomCounter{file}
			}
		}
	}
	return oomCounter{}
}

func (c oomCounter) kills() (count int) {
	var text [256]byte
	n, _ := c.file.ReadAt(text[:], 0)
	_, value, _ := bytes.Cut(text[:n], []byte("\noom_kill "))
	_, _ = fmt.Sscan(string(value), &count)
	return count
}
