package checkpoints

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/backends/local"
	"github.com/sandgate/sandgate/internal/link"
	"github.com/sandgate/sandgate/internal/runnerbin"
	"github.com/sandgate/sandgate/internal/state"
	"github.com/sandgate/sandgate/internal/wire"
)

var builtRunners = runnerbin.New(slog.New(slog.DiscardHandler))

// A fixture is a store, and a real runner in a workspace.
type fixture struct {
	*testing.T
	dir    string
	store  *Store
	runner *link.Runner
}

// newFixture runs script in an empty directory, and has the workspace at its path workspace.
func newFixture(t *testing.T, workspace, script string) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir()}
	f.sh(script)
	f.dir = filepath.Join(f.dir, workspace)
	f.connect()
	return f
}

func (f *fixture) connect() {
	t := f.T
	var err error
	f.store, err = Open(t.TempDir() + "/store")
	f.check(err)
	l := link.New(link.Config{
		Sandbox: "box", Runners: builtRunners, Log: slog.New(slog.DiscardHandler), Jobs: func() (_, _ []string) { return nil, nil },
		Target: func(context.Context) (link.Target, error) {
			return link.Target{Backend: local.New(), Setup: wire.Setup{Sandbox: "box", ID: rand.Text(), HomeID: rand.Text(), WorkingDir: f.dir}}, nil
		},
	})
	t.Cleanup(l.Close)
	f.runner, err = l.Runner(t.Context())
	f.check(err)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = f.dir, f.Output()
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	out, err := cmd.Output()
	f.check(err)
	return string(out)
}

func (f *fixture) take(options Options) Checkpoint {
	f.Helper()
	taken, err := f.store.Take(f.Context(), f.runner, options)
	f.check(err)
	return taken
}

func (f *fixture) refused(options Options, cause string) {
	f.Helper()
	if _, err := f.store.Take(f.Context(), f.runner, options); err == nil || !strings.Contains(err.Error(), cause) {
		f.Fatalf("got %v, want an error with %q", err, cause)
	}
}

// held describes each path of a checkpoint by its mode and content, or by why it is left out.
func (f *fixture) held(id string) map[string]string {
	f.Helper()
	s, err := f.store.snapshot(f.Context(), id)
	f.check(err)
	defer s.close()
	found := map[string]string{}
	var walk func(string, entry)
	walk = func(dir string, parent entry) {
		entries, err := s.readDir(parent)
		f.check(err)
		for _, e := range entries {
			path := wire.TreePath(dir, e.Name)
			switch {
			case e.LeftOut != 0:
				found[path] = e.LeftOut.String()
			case e.Mode.IsDir():
				found[path] = e.Mode.String()
				walk(path, e)
			default:
				content, err := s.content(e)
				f.check(err)
				data, err := io.ReadAll(content)
				f.check(err)
				found[path] = e.Mode.String() + " " + string(data)
			}
		}
	}
	walk(wire.WorkRoot, s.work)
	walk(wire.GitRoot, s.git)
	return found
}

// holdsWorkspace checks that a checkpoint has exactly what is in the workspace.
func (f *fixture) holdsWorkspace(id string) {
	f.Helper()
	want := map[string]string{}
	f.check(filepath.Walk(f.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == f.dir {
			return err
		}
		text := info.Mode().String()
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			text += " " + string(data)
		} else if target, err := os.Readlink(path); err == nil {
			text = "Lrwxrwxrwx " + target
		}
		want[path[len(f.dir)+1:]] = text
		return nil
	}))
	if got := f.held(id); !maps.Equal(got, want) {
		f.Fatalf("the checkpoint has\n%.60q\nwant\n%.60q", got, want)
	}
}

func (f *fixture) storeSize() (size int64) {
	files, err := filepath.Glob(f.store.dir + "/pack-*")
	f.check(err)
	for _, file := range files {
		info, err := os.Stat(file)
		f.check(err)
		size += info.Size()
	}
	return size
}

func (f *fixture) reasons() string {
	var reasons []string
	for _, c := range f.store.List() {
		reasons = append(reasons, c.Reason)
	}
	return strings.Join(reasons, " ")
}

func TestTakeHoldsTheWorkspace(t *testing.T) {
	f := newFixture(t, ".", `git init -q; echo .env >.gitignore; echo secret >.env; mkdir -p a/b empty; : >a/nothing
		head -c 700000 /dev/urandom >a/b/large; cp a/b/large a/twin; echo x >tool; chmod 4751 tool; chmod 1777 empty
		ln -s /etc outside; ln -s missing a/dangling; git add .; git commit -qm one; echo y >"$(printf 'odd\nname')"`)
	first := f.take(Options{})
	f.holdsWorkspace(first.ID)
	was := f.held(first.ID)
	for _, script := range []string{"true", "echo z >tool", "chmod 600 .env", "rm -r a/b; echo file >a/b", "rm tool; mkdir tool; : >tool/f", "ln -sfn a outside", "rm -rf .git a"} {
		f.sh(script)
		f.holdsWorkspace(f.take(Options{}).ID)
	}
	if !maps.Equal(f.held(first.ID), was) {
		t.Error("later checkpoints changed the first")
	}
	f.sh(`for index in ` + f.store.dir + `/*.idx; do git verify-pack "$index"; done`)
}

func TestTakeSeesAChangeThatKeepsSizeAndTime(t *testing.T) {
	f := newFixture(t, ".", "echo 00 >file; touch -t 202001010000 file; sleep 0.1")
	f.take(Options{})
	for i := 10; i < 20; i++ {
		f.sh(fmt.Sprintf("echo %d >file; touch -t 202001010000 file", i))
		f.holdsWorkspace(f.take(Options{}).ID)
	}
}

func TestUnchangedContentIsNotSentAgain(t *testing.T) {
	f := newFixture(t, ".", "head -c 1000000 /dev/urandom >large; echo a >touched; cp large twin")
	f.take(Options{})
	if size := f.storeSize(); size > 1_100_000 {
		t.Errorf("two copies of a megabyte take %d bytes", size)
	}
	var err error
	f.store, err = Open(f.store.dir)
	f.check(err)
	f.sh("mv large moved; touch touched; echo four >new")
	stored := f.store.catalog.Load()
	objects, err := f.store.openForWriting(stored)
	f.check(err)
	defer objects.close()
	c := &capture{runner: f.runner, objects: objects, maxSize: DefaultMaxSize}
	_, err = c.run(t.Context(), stored.latest(), nil)
	f.check(err)
	if c.received != 5 || c.files != 4 {
		t.Errorf("%d bytes were sent for %d files", c.received, c.files)
	}
}

// Git is the oracle for which directories are ignored, with each format of its index.
func TestIgnoredDirectoriesAreGits(t *testing.T) {
	for _, variant := range [][2]string{{"", "--index-version 2"}, {"", "--index-version 4"}, {"", "--split-index"}, {"--object-format=sha256", "--skip-worktree build/kept/f"}} {
		t.Run(variant[1], func(t *testing.T) {
			f := newFixture(t, ".", `git init -q `+variant[0]+`
				for d in node_modules src/node_modules top src/top build/kept build/junk out/a out/keep gen/x doc/a/b/tmp '{a,b}' a 'sp ' src/own own excluded x.o; do mkdir -p "$d"; echo x >"$d/f"; done
				printf '\357\273\277node_modules/\r\n# own\n/top\nbuild\nout/*\n!out/keep\ngen/**\ndoc/**/tmp  \n{a,b}\nsp\\ \n*.[oa]\n' >.gitignore
				echo own >src/.gitignore; echo excluded >.git/info/exclude; echo x >build/kept/untracked
				git add .; git add -f build/kept/f; git update-index `+variant[1])
			taken := f.take(Options{})
			var got []string
			for path, text := range f.held(taken.ID) {
				if strings.HasPrefix(text, "-") && !strings.HasPrefix(path, ".git/") {
					got = append(got, path)
				}
			}
			slices.Sort(got)
			if want := strings.Split(strings.TrimSpace(f.sh("git ls-files")), "\n"); !slices.Equal(got, want) {
				t.Errorf("the checkpoint has %q, and git %q", got, want)
			}
			if !slices.Contains(taken.LeftOut, LeftOut{"src/node_modules/", "ignored"}) {
				t.Errorf("it left out %v", taken.LeftOut)
			}
		})
	}
}

func TestTakeNamesWhatItLeftOut(t *testing.T) {
	f := newFixture(t, ".", "echo 'cache*' >.gitignore; mkdir $(seq -f cache%g 120); mkfifo pipe; : >video")
	f.check(os.Truncate(f.dir+"/video", MaxFileSize+1))
	taken := f.take(Options{})
	if want := []LeftOut{{"video", "too large"}, {"pipe", "special file"}, {"cache1/", "ignored"}}; len(taken.LeftOut) != maxLeftOut ||
		!slices.Equal(taken.LeftOut[:3], want) || taken.LeftOutCount != 122 || taken.Files != 1 || taken.Bytes != 7 {
		t.Errorf("got %+v", taken)
	}
}

func TestTakeBeforeARestoreHasTheSameDirectories(t *testing.T) {
	f := newFixture(t, ".", "echo deps >.gitignore; mkdir deps src; echo x | tee deps/f >src/f")
	target := f.take(Options{Keep: 1})
	f.sh("echo src >.gitignore")
	held := f.held(f.take(Options{Keep: 1, Restoring: target.ID}).ID)
	if _, err := f.store.Get(target.ID); err != nil || held["deps"] != "ignored" || held["src/f"] == "" {
		t.Errorf("got %q, and for the target %v", held, err)
	}
}

func TestTakeHoldsAGitDirectoryOutside(t *testing.T) {
	f := newFixture(t, "mine/sub", `git init -q main; cd main; mkdir sub; echo deps >.gitignore; : >sub/f; git add .; git commit -qm one
		git worktree add -q ../mine; git worktree add -q ../other; mkdir ../mine/sub/deps`)
	held := f.held(f.take(Options{}).ID)
	tree := f.store.catalog.Load().latest().Tree
	if !strings.HasSuffix(held["/git/worktrees/mine/HEAD"], "refs/heads/mine\n") || held["/git/worktrees/other"] != "another worktree" || held["deps"] != "ignored" ||
		tree.Worktree != "worktrees/mine" || tree.Prefix != "sub" || !strings.HasSuffix(tree.GitDir, "/main/.git") {
		t.Errorf("got %+v with %.40q", tree, held)
	}
}

func TestManyCheckpointsPushOutOnlyTheirMakersOwn(t *testing.T) {
	f := newFixture(t, ".", "true")
	f.take(Options{Keep: 5, Reason: "first", Client: "agent", Auto: true, Kept: true})
	f.take(Options{Keep: 5, Reason: "reset", Client: "agent", Auto: true})
	f.take(Options{Keep: 5, Reason: "other", Client: "other"})
	for i := range maxPacks + 10 {
		f.check(os.WriteFile(fmt.Sprint(f.dir, "/", i), bytes.Repeat([]byte{byte(i)}, 20_000), 0o644))
		f.take(Options{Keep: 5, Reason: fmt.Sprint(i), Client: "agent"})
	}
	if got := f.reasons(); got != "73 72 other reset first" {
		t.Errorf("the store has %s", got)
	}
	f.holdsWorkspace(f.store.List()[0].ID)
	if packs := len(f.store.catalog.Load().Packs); packs > maxPacks {
		t.Errorf("the store has %d packs", packs)
	}
}

func TestMaxSizeFreesSpace(t *testing.T) {
	const rewrite, limit = "head -c 100000 /dev/urandom >data", 450_000
	f := newFixture(t, ".", rewrite)
	first := f.take(Options{MaxSize: limit, Reason: "first", Kept: true})
	was := f.held(first.ID)
	f.sh("head -c 100000 /dev/urandom >lasting")
	for i := range 6 {
		f.sh(rewrite)
		f.holdsWorkspace(f.take(Options{MaxSize: limit, Reason: fmt.Sprint(i)}).ID)
		if size := f.storeSize(); size > limit {
			t.Fatalf("the store has %d bytes", size)
		}
	}
	size := f.storeSize()
	f.sh("head -c 300000 /dev/urandom >data")
	f.refused(Options{MaxSize: limit}, "beside those that must be kept")
	f.sh("head -c 500000 /dev/urandom >data")
	f.refused(Options{MaxSize: limit}, "larger than checkpoints.max_size")
	if got := f.reasons(); got != "5 4 first" || f.storeSize() != size || !maps.Equal(f.held(first.ID), was) {
		t.Errorf("the store has %s in %d bytes, and had %d", got, f.storeSize(), size)
	}
	f.sh("rm data lasting")
	f.take(Options{Keep: 1, Kept: true})
	if size := f.storeSize(); size > 5000 {
		t.Errorf("an empty workspace takes %d bytes", size)
	}
}

func TestTakeRefusesATreeThatIsTooDeep(t *testing.T) {
	f := newFixture(t, ".", "mkdir -p "+strings.Repeat("d/", wire.MaxTreeDepth))
	f.holdsWorkspace(f.take(Options{}).ID)
	f.sh("mkdir " + strings.Repeat("d/", wire.MaxTreeDepth+1))
	f.refused(Options{}, "more than 256 directories")
}

func TestOldRunsLeaveRoomForANewOne(t *testing.T) {
	for name, limits := range map[string]Options{"keep": {Keep: 8}, "max_size": {MaxSize: 950_000}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, ".", "true")
			take := func(reason string, auto, kept bool) {
				f.sh("head -c 100000 /dev/urandom >data")
				f.take(Options{Keep: limits.Keep, MaxSize: limits.MaxSize, Reason: reason, Auto: auto, Kept: kept})
			}
			take("operator", false, true)
			for i := range 12 {
				take(fmt.Sprint("run", i), true, true)
			}
			for _, reason := range []string{"a", "b", "c"} {
				take(reason, true, false)
			}
			if got := f.reasons(); !strings.HasPrefix(got, "c b a run11 run10 run9") || !strings.HasSuffix(got, "operator") {
				t.Errorf("the store has %s", got)
			}
		})
	}
}

func TestTakeLeavesOutAStateDirectory(t *testing.T) {
	f := newFixture(t, ".", "true")
	dir, err := state.Open(f.dir + "/state")
	f.check(err)
	defer dir.Close()
	_, err = dir.ID()
	f.check(err)
	if held := f.held(f.take(Options{}).ID); !maps.Equal(held, map[string]string{"state": "ignored"}) {
		t.Errorf("got %.40q", held)
	}
}

func TestCopyOfALinkedWorktreeDoesNotShareItsIndex(t *testing.T) {
	f := newFixture(t, "mine", "git init -q main; cd main; : >f; git add .; git commit -qm one; git worktree add -q ../mine")
	id := f.take(Options{}).ID
	shard := &fixture{T: t, dir: t.TempDir()}
	shard.connect()
	_, err := shard.store.RestoreFrom(t.Context(), shard.runner, f.store, id, func(Write) error { return nil })
	f.check(err)
	if got := shard.sh("ls -A"); got != "f\n" {
		t.Errorf("the copy has %q", got)
	}
}
