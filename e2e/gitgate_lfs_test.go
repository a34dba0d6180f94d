package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestGitLFSThroughTheGate(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Program("git-lfs", "git-lfs"))
	gitea := rig.SharedGitea(t)
	owner := gitea.NewAccount(t, "owner")
	repository := owner.NewRepository(t, "app")
	s := onLocal(t)
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"FORGE_TOKEN=" + owner.Token}, settings: []string{fmt.Sprintf(
		"forges: [{url: %q, token_env: FORGE_TOKEN, repositories: [%q], sandboxes: [box]}]", gitea.URL, owner.Name+"/**")}})
	clone := "git clone -q " + gitea.URL + "/" + repository + ".git"
	s.sh(t, "set -e; "+clone+`; cd app; git switch -q -c topic; git lfs install --local; git lfs track '*.bin'
		head -c 3000000 /dev/urandom >large.bin; git add -A; git commit -q -m Large`)
	oid := strings.Fields(s.sh(t, "sha256sum app/large.bin"))[0]

	contains(t, "a locked upload", s.bash(t, "git -C app lfs push origin topic").Error, "denied by forbid_git_push:")
	s.gateway.hasRecorded(t, recordLine{Event: "lfs", Op: "upload", Verdict: "deny", Rule: "forbid_git_push"})

	s.gateway.cli(t, "unlock", s.name)
	const trace = "GIT_TRACE=1 GIT_CURL_VERBOSE=1 LFS_DEBUG_HTTP=1 "
	s.sh(t, "cd app && "+trace+"git -c lfs.locksverify=true push origin topic 2>../trace || { cat ../trace; false; }")
	s.gateway.awaitRecord(t, recordLine{Event: "result", Op: "upload " + oid})
	s.gateway.awaitRecord(t, recordLine{Event: "lfs", Op: "verify " + oid})
	_, stored := owner.Try(t, "GET /repos/"+repository+"/media/large.bin?ref=topic", "")
	equal(t, "the size of what Gitea has", len(stored), 3000000)

	s.gateway.cli(t, "lock", s.name)
	s.sh(t, "set -e; "+clone+" -n again; cd again; git lfs install --local; "+trace+"git switch topic 2>>../trace; cmp large.bin ../app/large.bin; git lfs locks")
	s.gateway.awaitRecord(t, recordLine{Event: "lfs", Op: "download " + oid})

	seen := s.sh(t, `grep -aiE 'href|authorization|ticket' trace | grep -v Proxy-Authorization`)
	contains(t, "the trace", seen, "Sandgate-Lfs-Ticket")
	lacks(t, "the trace", seen, "Authorization")
	lacks(t, "the trace", seen, owner.Token)
}
