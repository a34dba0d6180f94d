package editor

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// copies returns an editor and the paths of n files that each hold content.
func copies(t testing.TB, n int, content string) (e *Editor, paths []string) {
	e, path := setup(t, "")
	for i := range n {
		paths = append(paths, fmt.Sprint(path, i))
		check(t, os.WriteFile(paths[i], []byte(content), 0o644))
	}
	return e, paths
}

func TestLargeEditsQueue(t *testing.T) {
	e, paths := copies(t, 4, strings.Repeat("x", 17<<20))
	var inMemory atomic.Int32
	var group sync.WaitGroup
	for _, path := range paths {
		group.Go(func() {
			_, err := e.edit(Request{Path: path}, func(Request, []byte) (splice, error) {
				defer inMemory.Add(-1)
				if n := inMemory.Add(1); n > 1 {
					t.Errorf("%d files of 17 MiB are in memory at once", n)
				}
				for range 20 { // Give the others their chance to start.
					runtime.GC()
				}
				return splice{}, nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestMissInALongLineCostsLittle(t *testing.T) {
	const size = 2 << 20
	e, path := setup(t, strings.Repeat("a ", size/2))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := e.Do(replacing(path, "aaaa", "b"))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 4*size {
		t.Errorf("allocated %d bytes for a file of %d, with the error %.80v", allocated, size, err)
	}
}

// BenchmarkEditsAtOnce makes fourteen edits at once, of files of one and ten times a size.
func BenchmarkEditsAtOnce(b *testing.B) {
	for _, megabytes := range []int{3, 30} {
		b.Run(fmt.Sprintf("%dMB", megabytes), func(b *testing.B) {
			e, paths := copies(b, 14, strings.Repeat(strings.Repeat("x", 98)+"\r\n", megabytes*10_000)+"a\r\nb")
			b.ReportAllocs()
			for b.Loop() {
				var group sync.WaitGroup
				for _, path := range paths {
					group.Go(func() {
						if _, err := e.Do(replacing(path, "a\nb", "a\nb!")); err != nil {
							b.Error(err)
						}
					})
				}
				group.Wait()
			}
		})
	}
}
