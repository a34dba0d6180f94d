# Sandboxes on demand, one for each task:
#   sandgate serve --config configs/templates.yaml
#   sandgate sandbox create task-1 --template go --config configs/templates.yaml
# docs/configuration.md describes every key.
templates:
  - name: go
    image: golang:1.26
    working_dir: /mnt/workspace
    user: "1000:1000"
    memory: 4g
    cpus: 2
    size_limit: 10g
    stop_after: 15m
    remove_after: 336h             # 14 days
    allow_hosts: [go]              # modules come through the gateway's proxy
    # network: test-db             # joins a network from docker network ls
    # mounts:
    #   - {directory: /srv/skills, target: /skills}
    #   - {volume: go-cache, target: /cache, writable: true}
