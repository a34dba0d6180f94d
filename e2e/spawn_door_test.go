package e2e

import "testing"

func TestSpawnCheckSeesTheFileThatDockerExecNames(t *testing.T) {
	t.Parallel()
	s := onDocker(t)
	door := serveWays(t, s).dockerDoor
	s.seedRepository(t)
	s.sh(t, `ln -s "$(command -v git)" tool`)
	contains(t, "stderr", finish(t, door.docker(t, nil, "./tool", "merge", "main")).stderr, "denied by forbid_git_merge")
	equal(t, "an allowed command", finish(t, door.docker(t, nil, "./tool", "branch", "--show-current")), outcome{stdout: "main\n"})
}
