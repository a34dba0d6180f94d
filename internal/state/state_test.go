package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Dir {
	t.Helper()
	d, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func wantMode(t *testing.T, path string, mode fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	if info.Mode().Perm() != mode {
		t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), mode)
	}
}

// The files in testdata/v1 never change: every later release must read them.
func TestVersion1(t *testing.T) {
	const golden = "testdata/v1"
	since := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	locks := map[string]Lock{
		"open": {Until: since.Add(30 * time.Minute), Reason: "push the fix", By: "operator", Since: since},
		"shut": {Locked: true},
	}
	address := Address{URL: "http://127.0.0.1:7420", SSH: "127.0.0.1:7422"}

	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(golden)))
	if got, err := ReadAddress(dir); err != nil || got != address {
		t.Errorf("address = %+v, %v", got, err)
	}
	old, fresh := open(t, dir), open(t, t.TempDir())
	if got, err := old.Token("agent"); err != nil || got != "sg1_EXAMPLEEXAMPLEEXAMPLEEXAMP" {
		t.Errorf("token = %q, %v", got, err)
	}
	for name, want := range locks {
		if got, found, err := old.LoadLock(name); err != nil || !found || got != want {
			t.Errorf("lock %s = %+v, %v, %v", name, got, found, err)
		}
		check(t, fresh.SaveLock(name, want))
	}
	check(t, fresh.SaveAddress(address))
	for _, name := range []string{"address.json", "locks/open.json", "locks/shut.json"} {
		want, err := os.ReadFile(filepath.Join(golden, name))
		check(t, err)
		if got, _ := os.ReadFile(fresh.Path(name)); string(got) != string(want) {
			t.Errorf("%s is written as %s, want %s", name, got, want)
		}
	}
}

func TestOneOwner(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	check(t, os.Mkdir(dir, 0o755))
	first := open(t, dir)
	wantMode(t, dir, 0o700)
	check(t, first.SaveAddress(Address{URL: "http://127.0.0.1:1"}))
	_, err := Open(dir)
	wantError(t, err, "in use by another sandgate serve (at http://127.0.0.1:1)")

	check(t, first.Close())
	if _, err := ReadAddress(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the address outlived its gateway: %v", err)
	}
	second := open(t, dir)
	check(t, second.SaveAddress(Address{URL: "http://127.0.0.1:2"}))
	check(t, first.Close())
	_, err = ReadAddress(dir)
	check(t, err)
}

func TestSharedDirectoryIsRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o777|os.ModeSticky))
	_, err := Open(dir)
	wantError(t, err, "shared between users")
	wantMode(t, dir, 0o777)
}

func TestTokenIsMadeOnce(t *testing.T) {
	dir := t.TempDir()
	d := open(t, dir)
	if _, err := ReadToken(dir, "agent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a token before the first run: %v", err)
	}
	tokens := make([]string, 8)
	var wg sync.WaitGroup
	for i := range tokens {
		wg.Go(func() { tokens[i], _ = d.Token("agent") })
	}
	wg.Wait()
	want, err := ReadToken(dir, "agent")
	check(t, err)
	for _, got := range tokens {
		if got != want {
			t.Errorf("token = %q, but the file has %q", got, want)
		}
	}
	wantMode(t, d.Path("tokens/agent"), 0o600)
	if other, err := d.Token("operator"); err != nil || other == want {
		t.Errorf("a second client got %q, %v", other, err)
	}
	for _, damaged := range []string{"", want[:10], "sg2_" + want[4:]} {
		check(t, os.WriteFile(d.Path("tokens/agent"), []byte(damaged), 0o600))
		_, err = d.Token("agent")
		wantError(t, err, "damaged")
	}
}

func TestUnreadableLockIsLocked(t *testing.T) {
	d := open(t, t.TempDir())
	check(t, d.SaveLock("box", Lock{}))
	path := d.Path("locks/box.json")
	wantLocked := func(text string) {
		t.Helper()
		lock, _, err := d.LoadLock("box")
		wantError(t, err, text)
		if !lock.Locked {
			t.Errorf("%s: not locked", text)
		}
	}
	for content, text := range map[string]string{
		"":                                 "empty",
		`{"version":1,"state":"unl`:        "damaged",
		`{"version":1}`:                    "damaged",
		`{"state":"unlocked"}`:             "no format version",
		`{"version":2,"state":"unlocked"}`: "upgrade",
		`{"version":1,"state":"unlocked","until":"soon"}`: "damaged",
	} {
		check(t, os.WriteFile(path, []byte(content), 0o600))
		wantLocked(text)
	}
	check(t, os.Remove(path))
	check(t, os.Symlink("gone", path))
	wantLocked("box.json")

	check(t, d.RemoveLock("box"))
	check(t, d.RemoveLock("box"))
	if _, found, err := d.LoadLock("box"); found || err != nil {
		t.Errorf("after removal: %v, %v", found, err)
	}
}

func TestNamesStayInside(t *testing.T) {
	d := open(t, t.TempDir())
	for _, name := range []string{"", "..", "../x", "a/b"} {
		_, err := d.Token(name)
		wantError(t, err, "not a valid")
		wantError(t, d.SaveLock(name, Lock{}), "not a valid")
		wantError(t, d.RemoveLock(name), "not a valid")
	}
}
