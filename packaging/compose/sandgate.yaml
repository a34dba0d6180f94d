# The gateway of docker-compose.yml. Paths are those inside its container.
state_dir: /var/lib/sandgate         # .sandgate on the host

listen:
  http: 0.0.0.0:7420
  ssh: 0.0.0.0:7422
  allow_plain_http: true             # the ports are published on the host's loopback only

clients:
  - name: agent                      # its token and SSH key are generated
    docker_socket: /var/lib/sandgate/agent.sock
    sandboxes: [workspace, build]
  - name: operator
    operator: true

sandboxes:
  - name: workspace
    working_dir: /workspace
    allow_hosts: [npm, pypi, go, cargo]
    docker:
      container: sandgate-workspace
      host: unix:///run/docker.sock

  - name: build
    working_dir: /workspace
    allow_hosts: [npm, pypi, go, cargo]
    ssh:
      host: agent@build
      identity_file: /keys/gateway/id_ed25519
      known_hosts_file: /keys/gateway/known_hosts
