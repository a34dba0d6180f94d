package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

const gatedApp = "acme/app"

// A gated is a sandbox whose gateway has the token of a forge, with acme/app
// cloned into app and the commit Work on top.
type gated struct {
	*sandbox
	forge *rig.Forge
}

func startGated(t testing.TB, s *sandbox, settings ...string) gated {
	t.Helper()
	forge := rig.NewForge(t)
	forge.Create(t, gatedApp)
	s.settings = append(s.settings, settings...)
	serve(t, setup{sandboxes: []*sandbox{s}, env: []string{"FORGE_TOKEN=" + forge.Token}, settings: []string{fmt.Sprintf(
		"forges: [{url: %q, ca_file: %q, token_env: FORGE_TOKEN, repositories: [acme/*], sandboxes: [box]}]", forge.URL, forge.CAFile)}})
	s.sh(t, "git clone -q "+forge.URL+"/acme/app.git && git -C app commit -q --allow-empty -m Work")
	return gated{s, forge}
}

// behindGate runs test on each kind of sandbox that has git. The container has no network.
func behindGate(t *testing.T, test func(*testing.T, gated), settings ...string) {
	t.Parallel()
	for name, k := range map[string]kind{"docker": onDocker, "kubernetes": onPod, "ssh": onSSH, "local": onLocal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startGated(t, k(t), settings...))
		})
	}
}

// unseen runs a script in app from a file, which the script check does not read.
func (g gated) unseen(t testing.TB, script string) reply {
	t.Helper()
	g.put(t, "unseen.sh", "set -e; cd app\n"+script)
	r := g.bash(t, "bash unseen.sh")
	equal(t, "the status", r.status, http.StatusOK)
	return r
}

func (g gated) rejects(t testing.TB, script, rule string) {
	t.Helper()
	r := g.unseen(t, script)
	equal(t, script+": the exit code", r.ExitCode, 1)
	contains(t, script, r.Error, "remote: sandgate: denied by "+rule, "[remote rejected]")
}

// handMadePush moves main back by one commit, without git's help.
const handMadePush = `
read -r key proxy < <(git config --get-regexp '^http\..*\.proxy$')
url=${key#http.} url=${url%.proxy}
line="$(git rev-parse origin/main) $(git rev-parse origin/main~) refs/heads/main"
{ printf '%04x%s\0report-status0000' $((${#line} + 18)) "$line"; git pack-objects -q --stdout </dev/null; } >../body
exec 3<>"/dev/tcp/127.0.0.1/${proxy##*:}"
printf '%s\r\n' "POST ${url}acme/app.git/git-receive-pack HTTP/1.1" "Host: forge" "Connection: close" \
	"$(git config --get-urlmatch http.extraHeader "$url")" "Content-Length: $(wc -c <../body)" "" >&3
cat ../body >&3
cat <&3`

func TestGitGateAloneHoldsMain(t *testing.T) {
	behindGate(t, func(t *testing.T, g gated) {
		g.rejects(t, "git push origin HEAD:topic", "forbid_git_push:")
		g.rejects(t, "git push origin HEAD:main", "forbid_git_push:")
		contains(t, "the answer", g.unseen(t, handMadePush).Output, "ng refs/heads/main sandgate: denied by forbid_git_push:")

		g.gateway.cli(t, "unlock", g.name)
		for _, script := range []string{
			"git push origin HEAD:main",
			"git push --force origin HEAD~2:main",
			"git push origin :main",
			"git push --mirror origin",
			"git push origin HEAD:topic HEAD:main",
			"head -c 3000000 /dev/urandom >bulk; git add bulk; git commit -q -m Bulk; git push origin HEAD:main",
		} {
			g.rejects(t, script, "forbid_git_push_main")
		}
		contains(t, "the answer", g.unseen(t, handMadePush).Output, "ng refs/heads/main sandgate: denied by forbid_git_push_main")
		equal(t, "the pushes that reached the forge", g.forge.Pushes(), 0)

		equal(t, "the exit code", g.unseen(t, "git push origin HEAD:topic").ExitCode, 0)
		g.gateway.cli(t, "lock", g.name)
		g.rejects(t, "git push origin HEAD:other", "forbid_git_push:")
		equal(t, "the forge", g.forge.Refs(t, gatedApp), "main=Second topic=Bulk")
	}, spawnOff)
}

func TestGitGateBehindTheOtherLayers(t *testing.T) {
	behindGate(t, func(t *testing.T, g gated) {
		g.bash(t, "git -C app push origin HEAD:topic").denied(t, "forbid_git_push")
		g.gateway.cli(t, "unlock", g.name)
		g.bash(t, "git -C app push origin HEAD:main").denied(t, "forbid_git_push_main")
		contains(t, "stderr", g.unseen(t, "git push origin HEAD:main").Error, "denied by forbid_git_push_main")
		g.sh(t, "cd app && git push -q origin HEAD:topic && git fetch -q")

		// Only the gate knows the forge's default branch.
		g.forge.Git(t, gatedApp, "symbolic-ref", "HEAD", "refs/heads/topic")
		g.rejects(t, "git commit -q --allow-empty -m More; git push origin HEAD:topic", "forbid_git_push_main")
		equal(t, "the forge", g.forge.Refs(t, gatedApp), "main=Second topic=Work")
	})
}

func TestGitGateNeedsNoSetUp(t *testing.T) {
	behindGate(t, func(t *testing.T, g gated) {
		g.forge.Create(t, "acme/lib")
		g.forge.Create(t, "private/lib")
		g.sh(t, `set -e; cd app
			git submodule -q add git@127.0.0.1:acme/lib.git by-ssh
			git submodule -q add ../lib.git relative
			git commit -q -m Submodules
			git push -q origin HEAD:topic
			git clone -q --recurse-submodules -b topic git@127.0.0.1:acme/app ../again`)
		equal(t, "the submodules", g.sh(t, "git -C again submodule -q foreach git log -1 --format=%s"), "Second\nSecond\n")
		equal(t, "the remote", g.sh(t, "git -C app config remote.origin.url"), g.forge.URL+"/acme/app.git\n")
		g.sh(t, "test ! -e ~/.gitconfig")
		contains(t, "stderr", g.bash(t, "git clone "+g.forge.URL+"/private/lib").Error, "git_unlisted_repository", "repositories")
	}, "lock: unlocked")
}

// BenchmarkGitGatePush reports how far a 500 MB push raises the peak of the
// gateway's resident memory over what it holds at rest.
func BenchmarkGitGatePush(b *testing.B) {
	g := startGated(b, onLocal(b), "lock: unlocked")
	g.sh(b, "cd app && git config core.compression 0 && git config core.bigFileThreshold 1m")
	g.forge.Git(b, gatedApp, "config", "receive.unpackLimit", "1")
	megabytes := func(field string) float64 { return megabytesIn(b, g.gateway.cmd.Process.Pid, "status", field) }
	writeFile(b, fmt.Sprintf("/proc/%d/clear_refs", g.gateway.cmd.Process.Pid), "5") // resets the peak
	before := megabytes("VmHWM")
	for b.Loop() {
		g.sh(b, "cd app && head -c 500000000 /dev/urandom >bulk && git add bulk && git commit -q -m Bulk")
		g.sh(b, "cd app && git push -q origin HEAD:topic")
	}
	equal(b, "the size of what landed", g.forge.Git(b, gatedApp, "cat-file", "-s", "topic:bulk"), "500000000")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(before, "MB-at-rest")
	b.ReportMetric(megabytes("VmHWM"), "MB-at-peak")
	b.ReportMetric(megabytes("VmHWM")-before, "MB-added")
}
