package e2e

import (
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestPolicyTellsNewFromExisting(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("openssl", "openssl"))
	// The home directory is the test's own, in case a removal is let through.
	home := rig.Dir(t)
	writeFile(t, home+"/notes", "kept")
	s := onLocal(t)
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"HOME=" + home}})
	if got := s.sh(t, `printf %s "$HOME"`); got != home {
		t.Fatalf("the sandbox's home is %s, want %s", got, home)
	}
	// deniedTwice expects a denial from the script check and then, with the command in a file, from the spawn check.
	deniedTwice := func(command, rule string) {
		t.Helper()
		s.bash(t, command).denied(t, rule)
		s.script(t, "hidden.sh", command)
		contains(t, "the stderr of "+command, s.bash(t, "./hidden.sh").Error, "denied by "+rule)
	}

	s.sh(t, "set -e; git init -q -b master; git commit -q --allow-empty -m First; git branch -M main")
	s.sh(t, "git branch -M main")
	s.sh(t, "mkdir nested && cd nested && git init -q && git branch -M main && cd .. && rm -rf nested/.git")
	s.sh(t, "git switch -q -c topic && git commit -q --allow-empty -m Topic")
	deniedTwice("git init -q; git branch -M main", "forbid_git_move_main")
	deniedTwice("git checkout -B main", "forbid_git_move_main")
	s.sh(t, "git pack-refs --all")
	deniedTwice("git branch -M main", "forbid_git_move_main")

	s.sh(t, "git switch -q -c side main && git commit -q --allow-empty -m Side")
	// Whoever began the merge left this file.
	writeFile(t, s.path(".git/MERGE_HEAD"), s.sh(t, "git rev-parse topic"))
	writeFile(t, s.path(".git/MERGE_MSG"), "Merge topic\n")
	equal(t, "the merges", s.sh(t, "GIT_EDITOR=true git merge --continue >/dev/null && git log --merges --format=%s"), "Merge topic\n")

	s.put(t, ".env.example", "A=\n")
	for _, command := range []string{"openssl genrsa -out server.key 1024", "cp .env.example .env"} {
		s.sh(t, command)
		deniedTwice(command, "forbid_secret_write")
	}
	key := s.get(t, "server.key")
	contains(t, "the key", key, "PRIVATE KEY")
	contains(t, "a write through a new link", s.bash(t, "ln -s . here; openssl genrsa -out here/server.key 1024").Error, "denied by forbid_secret_write")
	equal(t, "the key", s.get(t, "server.key"), key)

	for _, command := range []string{
		"find ~ -type f -exec env rm -f {} +", "find ~ -exec nice rm -rf {} +", "find ~ -exec busybox rm -rf {} +",
		`find ~ -type f -exec sh -c 'rm -f "$@"' sh {} +`, "rm -rf ~/.ssh", "rm -rf .git",
	} {
		deniedTwice(command, "forbid_destructive_remove")
	}
	s.bash(t, "parallel -q sh -c 'git push origin main' ::: a").denied(t, "forbid_git_push")
	equal(t, "main", s.sh(t, "git log --format=%s main"), "First\n")
}

func TestGateJudgesGraphQLFromAFile(t *testing.T) {
	t.Parallel()
	s := serveGH(t, onLocal(t), "")
	s.put(t, "read.graphql", `{ repository(owner: "acme", name: "app") { id } }`)
	s.put(t, "merge.graphql", `mutation { mergePullRequest(input: {pullRequestId: "1"}) { clientMutationId } }`)
	contains(t, "the answer", s.sh(t, "gh api graphql -F query=@read.graphql"), "repository")
	contains(t, "the answer", s.bash(t, "gh api graphql -F query=@merge.graphql 2>&1").Output, "denied by forbid_gh_pr_merge")
	equal(t, "what was written", s.api.written(), "")
}
