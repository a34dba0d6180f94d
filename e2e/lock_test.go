package e2e

import (
	"net/http"
	"syscall"
	"testing"
)

const pushTopic = "git push -q origin HEAD:refs/heads/topic"

func TestOneDenialRefusesTheWholeScript(t *testing.T) {
	withGit(t, func(t *testing.T, s *sandbox) {
		s.seedRepository(t)
		for script, rule := range map[string]string{
			pushTopic:                           "forbid_git_push",
			"echo $(" + pushTopic + ")":         "forbid_git_push",
			"if true; then git merge topic; fi": "forbid_git_merge",
			"true | git rebase main":            "forbid_git_rebase_main",
		} {
			s.bash(t, "touch ran\n"+script).denied(t, rule)
		}
		s.sh(t, "echo 'git push origin main'; test ! -e ran")
		equal(t, "the remote", s.remoteRefs(t), "main First commit\n")
	})
}

func TestLock(t *testing.T) {
	t.Parallel()
	run := func(name string, test func(*testing.T, *sandbox, *gateway), settings ...string) {
		runOn(t, name, onLocal, func(t *testing.T, s *sandbox) {
			s.seedRepository(t)
			test(t, s, s.gateway)
		}, settings...)
	}
	crash := func(t *testing.T, g *gateway) {
		g.stop(t, syscall.SIGKILL)
		g.launch(t)
	}

	run("survives a crash", func(t *testing.T, s *sandbox, g *gateway) {
		g.cli(t, "unlock", s.name, "--reason", "release day")
		crash(t, g)
		equal(t, "the reason", s.status(t).Lock.Reason, "release day")
		s.sh(t, pushTopic)
		g.cli(t, "lock", s.name)
		crash(t, g)
		s.bash(t, pushTopic).denied(t, "forbid_git_push")
	})
	run("relocks when its time runs out", func(t *testing.T, s *sandbox, g *gateway) {
		g.cli(t, "unlock", s.name, "--for", "1h")
		if lock := s.status(t).Lock; lock.State != "unlocked" || lock.Until == "" {
			t.Errorf("the lock is %+v, want unlocked until a time", lock)
		}
		g.cli(t, "unlock", s.name, "--for", "1s")
		eventually(t, "it relocks", func() bool { return s.status(t).Lock.State == "locked" })
		s.bash(t, pushTopic).denied(t, "forbid_git_push")
	})
	run("keeps its time limit through a crash", func(t *testing.T, s *sandbox, g *gateway) {
		g.cli(t, "unlock", s.name, "--for", "2s")
		crash(t, g)
		eventually(t, "it relocks", func() bool { return s.status(t).Lock.State == "locked" })
		s.bash(t, pushTopic).denied(t, "forbid_git_push")
	})
	run("falls back to locked", func(t *testing.T, s *sandbox, g *gateway) {
		s.sh(t, pushTopic)
		g.cli(t, "unlock", s.name)
		g.stop(t, syscall.SIGTERM)
		writeFile(t, g.state("locks/box.json"), `{"version":1,"state":"unlo`)
		g.launch(t)
		s.bash(t, pushTopic).denied(t, "forbid_git_push")
		contains(t, "the log", g.log(), "box.json")
	}, "lock: unlocked")
	run("is the operator's", func(t *testing.T, s *sandbox, g *gateway) {
		put := func(client string, in input) reply { return g.request(t, client, "PUT", s.route("lock"), in.reader(t)) }
		put("agent", input{"state": "unlocked"}).refused(t, http.StatusForbidden, "operator")
		put("operator", input{"state": "ajar"}).refused(t, http.StatusBadRequest, "state")
		put("operator", input{"state": "unlocked", "for": "a while"}).refused(t, http.StatusBadRequest, "a while")
		contains(t, "the lock", string(g.request(t, "agent", "GET", s.route("lock"), nil).ok(t).body), `"locked"`)
		put("operator", input{"state": "unlocked"}).ok(t)
		s.sh(t, pushTopic)
	})
}

func TestLockIsPerSandbox(t *testing.T) {
	t.Parallel()
	opened, other := onLocal(t), onLocal(t)
	other.name = "other"
	serve(t, setup{sandboxes: []*sandbox{opened, other}}).cli(t, "unlock", opened.name)
	opened.seedRepository(t)
	opened.sh(t, pushTopic)
	other.bash(t, pushTopic).denied(t, "forbid_git_push")
}
