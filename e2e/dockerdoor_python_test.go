package e2e

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/sandgate/sandgate/internal/rig"
)

// debianPython is the Python that sees Debian's python3-* packages.
const debianPython = "/usr/bin/python3"

func dockerPy() error {
	if exec.Command(debianPython, "-c", "from docker import from_env").Run() != nil {
		return errors.New("docker-py is not installed; on Debian, run apt-get install python3-docker")
	}
	return nil
}

const dockerPyScript = `
import docker
client = docker.from_env()
for listed, sparse in zip(client.containers.list(), client.containers.list(sparse=True)):
    image = listed.image
    same = [sparse.image] + [client.images.get(ref) for ref in (image.id, image.short_id, image.tags[0], listed.attrs["Config"]["Image"])]
    print(listed.name, image.tags, all(other == image for other in same), tuple(listed.exec_run(["sh", "-c", "echo hi; exit 3"])))
try:
    print(client.images.get("sandgate/local").tags)
except docker.errors.ImageNotFound:
    print("not found")
`

func TestDockerDoorServesDockerPy(t *testing.T) {
	t.Parallel()
	rig.Need(t, dockerPy)
	s, hidden := onBusybox(t), onLocal(t)
	hidden.name = "hidden"
	agent := serveDockerDoor(t, setup{sandboxes: []*sandbox{s, hidden}, clients: []string{"{name: guest, sandboxes: [box], docker_socket: guest.sock}"}})
	const box = "box ['sandgate-test/busybox:latest'] True (3, b'hi\\n')\n"
	for socket, want := range map[string]string{
		string(agent):                 box + "hidden ['sandgate/local:latest'] True (3, b'hi\\n')\n['sandgate/local:latest']\n",
		s.gateway.dir + "/guest.sock": box + "not found\n",
	} {
		cmd := exec.CommandContext(t.Context(), debianPython, "-W", "ignore", "-c", dockerPyScript)
		cmd.Env = []string{"HOME=" + shared.dir, "DOCKER_HOST=unix://" + socket}
		equal(t, "what docker-py sees", finish(t, cmd), outcome{stdout: want})
	}
	for _, line := range []string{"history sandgate/local", "save sandgate/local", "rmi sandgate/local"} {
		agent.fails(t, line, "Sandgate gateway")
	}
}
