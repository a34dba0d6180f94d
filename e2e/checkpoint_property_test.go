package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// mayWreck lifts the rules that would deny some of the damage.
const mayWreck = "policy: {disable_rules: [forbid_destructive_remove, forbid_secret_write, forbid_chmod_777, forbid_git_move_main]}"

// These are shell words. They are few, so that random commands often meet on one path.
var (
	randomNames = []string{"a", "b", "a.b", "'c d'", "-e", "é", `"$(printf 'f\351')"`, `"$(printf 'g\nh')"`, ".env", "'*'"}
	randomModes = []string{"644", "600", "755", "444", "640", "4755", "777"}
	dirModes    = []string{"755", "700", "555", "2775", "1777", "500"}
)

// In these commands, PATH, FILEMODE, DIRMODE and NUMBER stand for random values. Any of them may fail.
var (
	building = []string{
		`p=PATH; mkdir -p "${p%/*}"; echo NUMBER >"$p"`,
		`p=PATH; mkdir -p "${p%/*}"; echo NUMBER >"$p"; [ -f "$p" ] && chmod FILEMODE "$p"`,
		`p=PATH; mkdir -p "${p%/*}"; seq NUMBER >"$p"`,
		`echo NUMBER >>PATH`, `true >PATH`, `mkdir -p PATH`, `ln -sn PATH.gone PATH`, `ln -sn /missing/NUMBER PATH`,
		`p=PATH; [ -d "$p" ] && chmod DIRMODE "$p"`,
	}
	buildingWithGit = []string{
		`git add -A`, `git add PATH`, `git add -A; git commit -m NUMBER`, `git stash`, `git branch bNUMBER`, `git tag tNUMBER`, `git checkout -b cNUMBER`,
	}
	wrecking = []string{
		`rm -rf PATH`, `mv PATH PATH`, `p=PATH; rm -rf "$p"; mkdir -p "$p/a"; echo NUMBER >"$p/a/b"`, `p=PATH; rm -rf "$p"; echo NUMBER >"$p"`,
		`p=PATH; rm -rf "$p"; ln -sn "$TMPDIR" "$p.new"; mv "$p.new" "$p"`, `ln PATH PATH`, `chmod -R go= .`, `find . -name .git -prune -o -type f -exec rm -f {} +`,
		`chmod -R u+w .; rm -rf ./* ./.[!.]*`, `rm .gitignore`,
	}
	wreckingWithGit = []string{
		`git reset --hard`, `git reset --hard HEAD~`, `git clean -fdx`, `git checkout .`, `git stash -u`, `git stash clear`, `rm -rf .git`,
		`git checkout --detach; git branch -D main`, `git commit --amend -m NUMBER`, `git reflog expire --expire=now --all; git gc --prune=now`, `rm .git/index`,
	}
)

const (
	describeFiles = `export LC_ALL=C
		{ find . -mindepth 1 -name .git -prune -o -exec stat -c '%A %N' {} +; find . -name .git -prune -o -type f -exec md5sum {} +; } | sort | tr '\351' E`
	describeGit = `export GIT_OPTIONAL_LOCKS=0
		git status --porcelain=v2 --branch --ignored -uall; git for-each-ref; git stash list; git ls-files --stage; git fsck --no-dangling 2>&1`
)

// randomScript returns count commands from the lists.
func randomScript(random *rand.Rand, count int, lists ...[]string) string {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	script := "exec >/dev/null 2>&1\n"
	for range count {
		command := pick(slices.Concat(lists...))
		for strings.Contains(command, "PATH") {
			path := "."
			for range random.IntN(3) {
				path += "/" + pick(randomNames[:3])
			}
			command = strings.Replace(command, "PATH", path+"/"+pick(randomNames), 1)
		}
		script += strings.NewReplacer("FILEMODE", pick(randomModes), "DIRMODE", pick(dirModes), "NUMBER", fmt.Sprint(random.IntN(40000))).Replace(command) + "\n"
	}
	return script + "true"
}

// saveFiles takes a checkpoint, and returns its id.
func (s *sandbox) saveFiles(t *testing.T) string {
	t.Helper()
	var taken struct{ ID string }
	noError(t, json.Unmarshal(s.gateway.request(t, "operator", http.MethodPost, s.route("checkpoints"), input{}.reader(t)).ok(t).body, &taken))
	return taken.ID
}

// putBack restores a checkpoint, and returns the id of the one that was taken first.
func (s *sandbox) putBack(t *testing.T, id string) string {
	t.Helper()
	var restored struct{ Before struct{ ID string } }
	noError(t, json.Unmarshal(s.gateway.request(t, "operator", http.MethodPost, s.route("checkpoints/"+id+"/restore"), nil).ok(t).body, &restored))
	return restored.Before.ID
}

// sameLines reports the lines that only one of two texts has.
func sameLines(t *testing.T, what, got, want string) {
	t.Helper()
	only := func(in, notIn string) []string {
		others := strings.Split(notIn, "\n")
		return slices.DeleteFunc(strings.Split(in, "\n"), func(line string) bool { return slices.Contains(others, line) })
	}
	if got != want {
		t.Fatalf("%s\nhas %q\nand lacks %q", what, only(got, want), only(want, got))
	}
}

func TestCheckpointBringsBackRandomTrees(t *testing.T) {
	const seeds = 6
	everywhere(t, func(t *testing.T, s *sandbox) {
		build, wreck, describe := building, wrecking, describeFiles
		if s.bash(t, "command -v git").ExitCode == 0 {
			build, wreck, describe = slices.Concat(build, build, buildingWithGit), slices.Concat(wreck, wreckingWithGit), describe+"\n"+describeGit
			s.sh(t, "git init -q -b main; git commit -q --allow-empty -m first")
		}
		s.sh(t, `printf ".env\n!.env/\n" >.gitignore`) // An ignored directory would be left out.
		// Each tree grows from the last.
		for seed := range uint64(seeds) {
			random := rand.New(rand.NewPCG(seed, 0))
			s.sh(t, randomScript(random, 40, build))
			want, id := s.sh(t, describe), s.saveFiles(t)
			script := randomScript(random, 6, wreck) + "\n" + randomScript(random, 10, build, wreck[:6])
			s.sh(t, script)
			wrecked := s.sh(t, describeFiles)
			before := s.putBack(t, id)
			sameLines(t, fmt.Sprintf("with seed %d, after\n%s\nthe workspace", seed, script), s.sh(t, describe), want)
			s.putBack(t, before)
			sameLines(t, fmt.Sprintf("with seed %d, after the undo was undone, the workspace", seed), s.sh(t, describeFiles), wrecked)
			s.putBack(t, id)
		}
	}, mayWreck)
}
