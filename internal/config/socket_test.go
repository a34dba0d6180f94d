package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestBadDockerSockets(t *testing.T) {
	dir := isolate(t)
	for clients, want := range map[string]string{
		"{name: a, docker_socket: " + strings.Repeat("s", 108) + "}":           "is too long",
		"{name: a, docker_socket: 'unix:///a.sock'}":                           "leave out unix://",
		"{name: a, docker_socket: a.sock}, {name: b, docker_socket: ./a.sock}": "duplicate",
		"{name: a, docker_socket: work/a.sock}":                                "contains a client's Docker socket",
	} {
		_, err := Load(write(t, dir, "c.yaml", "clients: ["+clients+"]\nsandboxes: [{name: box, working_dir: work, local: {}}]"))
		wantError(t, err, want)
	}
}

func TestDefaultDockerSocket(t *testing.T) {
	dir := isolate(t)
	for stateDir, want := range map[string]string{"/state": "/state/agent.sock", filepath.Join("/", strings.Repeat("s", 108)): ""} {
		t.Setenv("SANDGATE_STATE_DIR", stateDir)
		c, err := FromFlags(Flags{Workspace: dir})
		check(t, err)
		equal(t, c.Clients[0].DockerSocket, want)
		equal(t, len(c.Warnings) > 0, want == "")
	}
}
