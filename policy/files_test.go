package policy_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sandgate/sandgate/policy"
	"github.com/sandgate/sandgate/policy/internal/policytest"
)

// fakeFiles is a file system in memory that counts the questions it is asked.
type fakeFiles struct {
	tree  fstest.MapFS
	asked int
}

func (f *fakeFiles) Missing(path string) bool {
	f.asked++
	_, err := f.tree.Stat(path[1:])
	return err != nil
}

func (f *fakeFiles) Peek(path string) (text string, ok bool) {
	f.asked++
	if data, err := f.tree.ReadFile(path[1:]); err == nil {
		return string(data), true
	}
	entries, err := f.tree.ReadDir(path[1:])
	for _, entry := range entries {
		text += entry.Name() + "\n"
	}
	return text, err == nil
}

func someFiles() *fakeFiles {
	tree := fstest.MapFS{"workspace/old/server.key": {}, "workspace/old/.env": {}}
	repository := func(name, head string, files ...string) {
		tree["workspace/"+name+"/.git/HEAD"] = &fstest.MapFile{Data: []byte("ref: refs/heads/" + head + "\n")}
		tree["workspace/"+name+"/.git/refs/heads"] = &fstest.MapFile{Mode: fs.ModeDir}
		for _, file := range files {
			tree["workspace/"+name+"/.git/"+file] = &fstest.MapFile{}
		}
	}
	repository("fresh", "master", "refs/heads/master")
	repository("on-main", "main", "refs/heads/main", "refs/heads/topic")
	repository("on-topic", "topic", "refs/heads/main", "refs/heads/topic")
	repository("packed", "topic", "packed-refs")
	repository("orphan", "topic", "refs/heads/main")
	return &fakeFiles{tree: tree}
}

func expectIn(t *testing.T, scope policy.Scope, table string) {
	t.Helper()
	set := policytest.Compile(t, "merge-locked", policy.Config{})
	for line := range strings.Lines(strings.TrimSpace(table)) {
		want, script, _ := strings.Cut(strings.TrimSpace(line), " ")
		if got := policytest.Outcome(set.Script(scope, policy.Script{Text: script, Shell: "bash"})); got != want {
			t.Errorf("%s (spawn check %t): got %s, want %s", script, scope.SpawnCheck, got, want)
		}
	}
}

func TestNewFilesAndBranches(t *testing.T) {
	scope := policytest.Scope()
	scope.Files = someFiles()
	for _, scope.SpawnCheck = range []bool{true, false} {
		expectIn(t, scope, `
			allow openssl genrsa -out server.key
			allow openssl genrsa 2048 > server.key
			allow mkdir certs && cd certs && openssl req -x509 -keyout key.pem -out cert.pem
			allow ssh-keygen -f id_ed25519
			allow npm install && cp .env.example .env
			allow cat .env.example > .env
			forbid_secret_write openssl genrsa -out old/server.key
			forbid_secret_write cd old; openssl genrsa > server.key
			forbid_secret_write openssl genrsa -out "$d/server.key"
			forbid_secret_write openssl genrsa -out */server.key
			forbid_secret_write openssl genrsa -out /proc/self/cwd/server.key
			forbid_secret_write ssh host openssl genrsa -out /srv/server.key
			forbid_secret_write cp .env.example old/.env
			forbid_secret_write mv old new; openssl genrsa > new/server.key
			forbid_secret_write echo A=1 > .env
			forbid_secret_write cp key server.pem
			allow git init; git branch -M main
			allow git init -q && git add . && git commit -m x && git branch -m master main
			allow git init app && cd app && git checkout -B main
			allow git -C fresh branch -M main
			allow git -C on-main branch -M main
			forbid_git_move_main git branch -M main
			forbid_git_move_main false && git init; git branch -M main
			forbid_git_move_main git init other; git branch -M main
			forbid_git_move_main git init; GIT_DIR=on-topic/.git git branch -M main
			forbid_git_move_main git init; git branch -M main old
			forbid_git_move_main cd on-topic; git init; git branch -M main
			forbid_git_move_main cd on-main; git switch topic; git branch -M main
			forbid_git_move_main cd on-main; while true; do git branch -M main; git switch topic; done
			forbid_git_move_main git -C on-main branch -M topic main
			forbid_git_move_main git -C on-main branch -M main master
			forbid_git_move_main git -C on-main checkout -B main topic
			forbid_git_move_main git -C packed branch -M main
			forbid_git_move_main git -C orphan branch -M main
		`)
	}
	// Only the spawn check could tell where these write.
	expectIn(t, scope, `
		forbid_secret_write ln -s old new; openssl genrsa -out new/server.key
		forbid_secret_write cd old; cd typo; cp .env.example .env
		forbid_git_move_main cd on-topic; cd typo; git init; git branch -M main
	`)
}

func TestOrdinaryCommandsAskNothingAboutFiles(t *testing.T) {
	scope, files := policytest.Scope(), someFiles()
	scope.Files = files
	expectIn(t, scope, `
		allow git init; git branch -M topic; mkdir a; cp .env.example a/b; openssl rand -out seed 8 > log
		allow cd "$TMPDIR"; openssl genrsa -out server.key; git branch -M main
	`)
	if files.asked > 0 {
		t.Errorf("asked %d questions about files, want none", files.asked)
	}
}

func TestGraphQLFromAFileIsLeftToTheGate(t *testing.T) {
	scope := policytest.Scope()
	scope.GHGate = true
	expectIn(t, scope, `
		allow gh api graphql -F query=@file
		allow timeout 9 gh api graphql --input body.json
		forbid_gh_pr_merge gh api graphql -f query='mutation { mergePullRequest(input: {}) { x } }'
		forbid_unknown_word GH_CONFIG_DIR=mine gh api graphql -F query=@file
		forbid_unknown_word GH_CONFIG_DIR=mine; gh api graphql -F query=@file
		forbid_unknown_word unset GH_CONFIG_DIR; gh api graphql -F query=@file
		forbid_unknown_word env -i gh api graphql -F query=@file
		forbid_unknown_word ssh host gh api graphql -F query=@file
		forbid_unknown_word glab api graphql -F query=@file
	`)
}
