package runner

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// idleAfter is how long after its last request the worker releases memory.
	idleAfter = 2 * time.Second
	// idleHeapLimit is the heap size that is left alone. Calls that come one at a time need less.
	idleHeapLimit = 6 << 20
)

// releaseMemory returns the memory of a burst of calls to the system. Go would keep it for minutes.
func releaseMemory() {
	var m runtime.MemStats
	if runtime.ReadMemStats(&m); m.HeapSys-m.HeapReleased+m.StackSys > idleHeapLimit {
		runtime.GC() // A pool's buffers last through one collection.
		debug.FreeOSMemory()
	}
}
