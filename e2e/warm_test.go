package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// awaitWarm waits until the pool of the template small has count sandboxes, all ready, and returns their names.
func (g *gateway) awaitWarm(t testing.TB, count int) (names []string) {
	t.Helper()
	eventually(t, fmt.Sprint("the pool has ", count), func() bool {
		files, err := filepath.Glob(g.state("warm/*.json"))
		noError(t, err)
		names = nil
		for _, file := range files {
			names = append(names, strings.TrimSuffix(filepath.Base(file), ".json"))
		}
		metrics := string(g.request(t, "operator", "GET", "/metrics", nil).ok(t).body)
		return len(names) == count && strings.Contains(metrics, fmt.Sprintf("sandgate_warm_sandboxes{template=\"small\"} %d\n", count))
	})
	return names
}

// cameFrom returns the one of a pool's sandboxes that s was, and fails if there is none.
func (s *sandbox) cameFrom(t testing.TB, pool []string) string {
	t.Helper()
	saved := s.gateway.read("state/sandboxes/" + s.name + ".json")
	i := slices.IndexFunc(pool, func(name string) bool { return strings.Contains(saved, name) })
	if i < 0 {
		t.Fatalf("%s is none of %v: %s", s.name, pool, saved)
	}
	return pool[i]
}

func TestWarmSandboxIsLikeAnyOther(t *testing.T) {
	t.Parallel()
	d, g := engine(t), serve(t, onDemand(t, rig.Busybox, "warm: 1", "user: 1000", "env: [FROM=template]", "allow_hosts: [allowed.invalid]", "size_limit: 1m"))
	pool := g.awaitWarm(t, 1)
	container := "sandgate-" + g.engineID(t) + "-" + pool[0]
	before := d.CLI(t, "exec", container, "ls", "/proc")
	equal(t, "the listing", g.listed(t, "operator"), "")
	g.bashAs(t, "operator", pool[0], "true").refused(t, http.StatusNotFound)
	g.createAs(t, "agent", "a b").refused(t, http.StatusBadRequest, "name")
	equal(t, "the pool after refusals", g.awaitWarm(t, 1)[0], pool[0])

	g.cli(t, "sandbox", "create", "task", "--template", "small", "--env", "OWN=mine")
	s := &sandbox{name: "task", dir: "/workspace", gateway: g}
	s.cameFrom(t, pool)
	first := s.bash(t, "echo $SANDGATE_SANDBOX $FROM $OWN $(id -u); echo kept >work").ok(t)
	equal(t, "the first output", first.Output+first.Error, "task template mine 1000\n")
	if runner := strings.TrimSpace(s.sh(t, "echo $PPID")); !slices.Contains(strings.Fields(before), runner) {
		t.Errorf("the runner, %s, did not run in the pool, which had %q", runner, before)
	}
	s.bash(t, "git push origin topic").denied(t, "forbid_git_push")
	contains(t, "the proxy's answer", s.sh(t, "wget -qO- http://other.invalid/ 2>&1 || true"), "403")
	g.bashAs(t, "rival", "task", "true").refused(t, http.StatusNotFound)

	next := g.awaitWarm(t, 1)
	g.cli(t, "sandbox", "stop", "task")
	d.CLI(t, "rm", container)
	g.restart(t)
	equal(t, "the file", s.get(t, "work"), "kept\n")
	equal(t, "the pool after a crash", g.awaitWarm(t, 1)[0], next[0])
	equal(t, "the listing", g.listed(t, "operator"), "task:ready")

	g.cli(t, "sandbox", "rm", "task")
	equal(t, "the engine", g.onEngine(t), "running volume")
	again := g.createSmall(t, "task")
	again.cameFrom(t, next)
	equal(t, "a later one", again.sh(t, "ls; echo $OWN"), "\n")
}

func TestWarmPoolFollowsReloads(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox, "warm: 1", "env: [V=old]", "processes: 100"))
	first := g.awaitWarm(t, 1)
	g.reload(t, "V=old", "V=new", "warm: 1", "warm: 2")
	pool := g.awaitWarm(t, 2)
	equal(t, "the first is kept", slices.Contains(pool, first[0]), true)

	// More callers than the pool has sandboxes all get one of their own.
	var calls sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		calls.Go(func() {
			equal(t, "the output", g.createSmall(t, name).sh(t, "touch "+name+"; ls; echo $V"), name+"\nnew\n")
		})
	}
	calls.Wait()
	g.cli(t, "sandbox", "rm", "a", "b", "c")

	old := g.awaitWarm(t, 2)
	g.reload(t, "processes: 100", "processes: 101", "warm: 2", "warm: 1")
	eventually(t, "the pool is replaced", func() bool { return !slices.Contains(old, g.awaitWarm(t, 1)[0]) })
	equal(t, "the limit", engine(t).CLI(t, "inspect", "--type", "container", "-f", "{{.HostConfig.PidsLimit}}", "sandgate-"+g.engineID(t)+"-"+g.awaitWarm(t, 1)[0]), "101")

	g.restart(t, "name: small", "name: other", "[small]", "[other]", "warm: 1", "warm: 0")
	eventually(t, "the pool of a template that is gone is removed", func() bool { return g.onEngine(t) == "" })
}

func TestWarmSandboxWithoutItsRecordIsNeitherReusedNorLost(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox, "warm: 1"))
	pool := g.awaitWarm(t, 1)
	g.createSmall(t, "task").put(t, "work", "kept")
	next := g.awaitWarm(t, 1)
	g.stop(t, syscall.SIGTERM)
	noError(t, os.Remove(g.state("sandboxes/task.json")))
	g.launch(t)
	eventually(t, "the workspace is found", func() bool { return g.listed(t, "operator") == pool[0]+":ready" })
	equal(t, "the file", g.bashAs(t, "operator", pool[0], "cat work").ok(t).Output, "kept")
	equal(t, "the rival's listing", g.listed(t, "rival"), "")
	equal(t, "the pool", g.awaitWarm(t, 1)[0], next[0])

	engine(t).CLI(t, "rm", "-f", "sandgate-"+g.engineID(t)+"-"+next[0])
	equal(t, "a create just after the pool's container is lost", g.createSmall(t, "later").sh(t, "ls; echo ok"), "ok\n")
}

func TestWarmSandboxAnswersToItsName(t *testing.T) {
	t.Parallel()
	d, network := engine(t), "warm-network"
	image := d.Import(t, rig.Busybox)
	d.CLI(t, "network", "create", "--internal", network)
	t.Cleanup(func() {
		d.CLI(t, append([]string{"rm", "-f"}, strings.Fields(d.CLI(t, "ps", "-aqf", "network="+network))...)...)
		d.CLI(t, "network", "rm", network)
	})
	peer := d.CLI(t, "run", "-d", "--network", network, "--network-alias", "postgres", image, "sleep", "600")
	g := serveTemplate(t, image, "network: "+network, "warm: 1")
	pool := g.awaitWarm(t, 1)
	g.createAs(t, "agent", "postgres").refused(t, http.StatusConflict, "postgres", "network")
	equal(t, "the pool after a refusal", g.awaitWarm(t, 1)[0], pool[0])
	web := g.createSmall(t, "web")
	container := "sandgate-" + g.engineID(t) + "-" + web.cameFrom(t, pool)
	for range 2 { // The second time, it has a new container.
		web.sh(t, "echo page >index.html && httpd -p 8080")
		equal(t, "the page", d.CLI(t, "exec", peer, "wget", "-qO-", "http://web:8080/"), "page")
		g.cli(t, "sandbox", "stop", "web")
		d.CLI(t, "rm", container)
	}
}

func TestWarmCreateThatFailsLeavesOnlyThePool(t *testing.T) {
	t.Parallel()
	g := serve(t, onDemand(t, rig.Busybox, "warm: 1", "shell: /no/shell"))
	first := g.awaitWarm(t, 1)[0]
	g.createAs(t, "agent", "task").refused(t, http.StatusBadGateway, "/no/shell")
	contains(t, "the log", g.log(), "a warm sandbox failed")
	eventually(t, "the sandbox is replaced", func() bool { return g.awaitWarm(t, 1)[0] != first })
	equal(t, "the engine", g.onEngine(t), "running volume")
	equal(t, "the listing", g.listed(t, "operator"), "")
}

func TestWarmPodComesBackAfterAnEviction(t *testing.T) {
	t.Parallel()
	n := newPodSite(t)
	g := serve(t, withTemplates(n.template(t, "small", "", "warm: 1")))
	pool := g.awaitWarm(t, 1)
	first := n.podOf(t, pool[0])
	n.Evict(t, first.Name)
	eventually(t, "there is another Pod", func() bool {
		pod, err := n.Client.Pods().Get(t.Context(), first.Name)
		return err == nil && pod.UID != first.UID
	})
	g.awaitWarm(t, 1)
	s := g.createSmall(t, "task")
	s.cameFrom(t, pool)
	equal(t, "the output", s.sh(t, "echo ok"), "ok\n")
}
