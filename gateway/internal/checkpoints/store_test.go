package checkpoints

import (
	"bufio"
	"bytes"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/internal/wire"
)

func TestStoreOutlivesACrash(t *testing.T) {
	f := newFixture(t, ".", "echo one >file")
	first := f.take(Options{Reason: "first"})
	f.sh("cd " + f.store.dir + "; echo half >pack-HALF.pack; echo '{' >" + catalogName + ".new")
	var err error
	f.store, err = Open(f.store.dir)
	f.check(err)
	f.holdsWorkspace(first.ID)
	f.take(Options{Reason: "second"})
	if _, err := os.Stat(f.store.dir + "/pack-HALF.pack"); err == nil || f.reasons() != "second first" {
		t.Errorf("the store has %s, and the half-written pack gives %v", f.reasons(), err)
	}
}

func TestOpenNamesWhatItCannotRead(t *testing.T) {
	for text, cause := range map[string]string{"": "damaged", "{}": "damaged", `{"version":2,"packs":7}`: "upgrade sandgate"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, catalogName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestFullDiskHarmsNoCheckpoint(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		rig.Lacks(t, "no /dev/full; run the tests on Linux")
	}
	f := newFixture(t, ".", "echo one >file")
	first := f.take(Options{Reason: "first"})
	was, size := f.held(first.ID), f.storeSize()
	f.sh("echo two >file; ln -s /dev/full " + f.store.dir + "/" + catalogName + ".new")
	f.refused(Options{Keep: 1}, "is full")
	if f.reasons() != "first" || f.storeSize() != size || !maps.Equal(f.held(first.ID), was) {
		t.Errorf("the store has %s in %d bytes", f.reasons(), f.storeSize())
	}
}

func TestTakeWhileFilesChange(t *testing.T) {
	f := newFixture(t, ".", "echo kept >still")
	var takers sync.WaitGroup
	for range 3 {
		takers.Go(func() {
			for range 10 {
				if _, err := f.store.Take(t.Context(), f.runner, Options{Keep: 2}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	f.sh("for i in $(seq 30); do mkdir -p x/y; echo $i >x/y/f; rm -r x; echo $i >x; ln -sf still x; rm x; done")
	takers.Wait()
	f.holdsWorkspace(f.take(Options{Keep: 2}).ID)
}

func packEntries(entries ...wire.TreeEntry) string {
	var b []byte
	for _, e := range entries {
		b = e.Append(b)
	}
	return string(b)
}

func TestBadListingsAreRefused(t *testing.T) {
	type e = wire.TreeEntry
	for name, packed := range map[string]string{
		"no name":           packEntries(e{}),
		"the parent":        packEntries(e{Name: ".."}),
		"a slash":           packEntries(e{Name: "a/b"}),
		"a name twice":      packEntries(e{Name: "a"}, e{Name: "a"}),
		"a long name":       packEntries(e{Name: strings.Repeat("a", wire.MaxPathBytes)}),
		"a negative size":   packEntries(e{Name: "a", Size: -1}),
		"sizes that wrap":   packEntries(e{Name: "a", Size: 1}, e{Name: "b", Size: math.MaxInt64}),
		"a device":          packEntries(e{Name: "a", Mode: fs.ModeDevice}),
		"two kinds":         packEntries(e{Name: "a", Mode: fs.ModeDir | fs.ModeSymlink}),
		"an unknown reason": packEntries(e{Name: "a", LeftOut: 200}),
		"half an entry":     packEntries(e{Name: "a"})[:9],
		"no subdirectory":   packEntries(e{Name: "a", Mode: fs.ModeDir}),
	} {
		c := &capture{maxSize: 100, listing: map[string]string{}, objects: &objects{}}
		err := c.addListing(wire.WorkRoot, packed)
		if err == nil {
			_, err = c.compare(wire.WorkRoot, plumbing.ZeroHash, 0)
		}
		if err == nil {
			t.Errorf("a listing with %s was accepted", name)
		}
	}
}

func TestBadContentIsNotHeld(t *testing.T) {
	fresh, err := newPackWriter(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	c := &capture{maxSize: 100, objects: &objects{fresh: fresh}}
	defer c.objects.close()
	for name, answer := range map[string]string{
		"past max_size": packEntries(wire.TreeEntry{Size: 101}) + strings.Repeat("\x00", 102),
		"broken off":    packEntries(wire.TreeEntry{Size: 5}) + "ab",
		"cut short":     packEntries(wire.TreeEntry{Size: 2}) + "a\x00\x01",
	} {
		var file entry
		if done, _ := c.receive(bufio.NewReader(bytes.NewBufferString(answer)), &file, false); done || !file.Hash.IsZero() {
			t.Errorf("content that is %s was held", name)
		}
	}
}
