# The service's configuration. /usr/share/doc/sandgate/docs/configuration.md
# describes every key. Variables for token_env go in /etc/sandgate/environment.
state_dir: /var/lib/sandgate/state   # generated tokens and keys, locks, the record

listen:
  http: 127.0.0.1:7420
  ssh: 127.0.0.1:7422

clients:
  - name: agent
    sandboxes: [local]
  - name: operator
    operator: true

sandboxes:
  - name: local
    working_dir: /var/lib/sandgate/workspace
    local: {}

  # The user sandgate must be in the group docker.
  # - name: box
  #   docker:
  #     container: agent-workspace
