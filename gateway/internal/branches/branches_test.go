package branches

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"

	"github.com/sandgate/sandgate/internal/state"
)

const forgeURL, app = "https://forge.example", "acme/app"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// opener returns a function that loads the table of one sandbox, as each start of a gateway does.
func opener(t *testing.T) (open func(target string) *Table, dir *state.Dir) {
	dir, err := state.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return func(target string) *Table {
		table := New(Config{Sandbox: "box", Dir: dir, Clock: clockwork.NewFakeClock(), Log: slog.New(slog.DiscardHandler)})
		table.Configure(target)
		return table
	}, dir
}

func begin(t *testing.T, table *Table, u Update) (end func(accepted bool)) {
	t.Helper()
	finish, err := table.BeginPush(forgeURL, app, []Update{u})
	must(t, err)
	return func(accepted bool) { finish(map[string]bool{u.Name: accepted}) }
}

func wantOwned(t *testing.T, table *Table, want string) {
	t.Helper()
	var words []string
	for _, b := range table.List() {
		words = append(words, b.Name+"="+b.Head)
	}
	if got := strings.Join(words, " "); got != want {
		t.Errorf("the sandbox owns %q, want %q", got, want)
	}
}

func TestBranchesAreVoidForAnotherTarget(t *testing.T) {
	open, _ := opener(t)
	begin(t, open("one"), Update{"topic", "a", true})(true)
	wantOwned(t, open("one"), "topic=a")
	wantOwned(t, open("two"), "")
	table := open("one")
	wantOwned(t, table, "")

	begin(t, table, Update{"topic", "a", true})(true)
	table.Configure("two")
	wantOwned(t, table, "")
}

func TestAnUnreadableFileIsKeptAndOwnsNothing(t *testing.T) {
	open, dir := opener(t)
	begin(t, open("one"), Update{"topic", "a", true})(true)
	path := dir.Path("branches/box.json")
	must(t, os.WriteFile(path, []byte(`{"version":2}`), 0o600))
	begin(t, open("one"), Update{"next", "b", true})(true)
	wantOwned(t, open("one"), "next=b")
	_, err := os.Stat(path + ".unreadable")
	must(t, err)
}

func TestOverlappingChanges(t *testing.T) {
	open, _ := opener(t)
	table := open("one")
	nowhere := func(string) string { return "" }

	// Of two creations, the one that loses is reported first. Meanwhile a list of refs lacks the branch.
	winner, loser := begin(t, table, Update{"topic", "a", true}), begin(t, table, Update{"topic", "a", true})
	stale := table.Snapshot(forgeURL, app)
	loser(false)
	must(t, stale.Reconcile(nowhere))
	wantOwned(t, table, "")
	winner(true)
	must(t, stale.Reconcile(nowhere))
	wantOwned(t, table, "topic=a")

	end := begin(t, table, Update{"topic", "b", false})
	must(t, table.Revoke(forgeURL, app, "topic"))
	end(true)
	wantOwned(t, table, "")
}
