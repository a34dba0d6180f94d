package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

func TestNewSandboxDoesNotInheritAnUnlock(t *testing.T) {
	t.Parallel()
	reload := func(t *testing.T, g *gateway, config string) {
		writeFile(t, g.config, config)
		g.reload(t)
	}
	restart := func(t *testing.T, g *gateway, config string) {
		g.stop(t, syscall.SIGTERM)
		writeFile(t, g.config, config)
		g.launch(t)
	}
	for name, c := range map[string]struct {
		remove, add func(*testing.T, *gateway, string)
		sameDir     bool
	}{
		"two reloads":                  {reload, reload, false},
		"two reloads, same directory":  {reload, reload, true},
		"a reload and a restart":       {reload, restart, false},
		"two restarts":                 {restart, restart, false},
		"two restarts, same directory": {restart, restart, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := onLocal(t)
			w := serveWays(t, s)
			g := s.gateway
			config, oldDir := g.read("sandgate.yaml"), s.dir
			g.cli(t, "unlock", s.name)

			c.remove(t, g, strings.NewReplacer("[box]", "[other]", "name: box", "name: other").Replace(config))
			if !c.sameDir {
				s.dir = rig.Dir(t)
			}
			c.add(t, g, strings.ReplaceAll(config, oldDir, s.dir))

			equal(t, "the lock", s.status(t).Lock.State, "locked")
			w.sshDoor.SSH.Port, w.dockerDoor.Docker.WorkingDir = g.sshDoorPort(t), s.dir
			for _, door := range s.doorClients(t, w) {
				contains(t, "a push over "+door.name, door.run(t, doorCall{script: pushTopic}), "forbid_git_push")
			}
			g.restart(t)
			equal(t, "the lock after a crash", s.status(t).Lock.State, "locked")
		})
	}
}

func TestUnlockStaysWithItsDirectoryWhenThereIsNoFile(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	g.env = []string{"SANDGATE_STATE_DIR=" + g.state(""), "SANDGATE_LISTEN_HTTP=127.0.0.1:0"}
	s := &sandbox{name: "local", gateway: g}
	serveIn := func(dir string) {
		g.stop(t, syscall.SIGTERM)
		g.adjust = func(cmd *exec.Cmd) { cmd.Dir = dir }
		g.launch(t)
	}
	lock := func() string { return string(g.request(t, "operator", "GET", s.route("lock"), nil).ok(t).body) }

	first := rig.Dir(t)
	serveIn(first)
	g.request(t, "operator", "PUT", s.route("lock"), input{"state": "unlocked"}.reader(t)).ok(t)
	serveIn(first)
	contains(t, "the lock in the same directory", lock(), `"unlocked"`)

	serveIn(rig.Dir(t))
	contains(t, "the lock in another directory", lock(), `"locked"`)
	s.bash(t, pushTopic).denied(t, "forbid_git_push")
}
