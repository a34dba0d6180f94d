# One running container, behind the merge lock:
#   sandgate serve --config configs/docker.yaml
# The clients "agent" and "operator" get generated tokens.
# docs/configuration.md describes every key. Add forges (docs/git-gate.md) to
# make the lock a guarantee.
sandboxes:
  - name: box
    working_dir: /workspace        # default: the container's own
    docker:
      container: agent-workspace   # a name or id from docker ps
      # user: "1000:1000"          # default: the container's own
