package runner

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// idleAfter is how long after its last answer a worker shrinks.
	idleAfter = 2 * time.Second
	// modestHeap is more than calls need when they come one at a time.
	modestHeap = 6 << 20
)

// shrink gives back the memory of a burst, which Go would keep for minutes.
func shrink() {
	var m runtime.MemStats
	if runtime.ReadMemStats(&m); m.HeapSys-m.HeapReleased+m.StackSys > modestHeap {
		runtime.GC() // A pool's buffers last through one collection.
		debug.FreeOSMemory()
	}
}
