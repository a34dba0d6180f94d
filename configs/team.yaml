# Several clients and all three kinds of sandbox. Copy it and delete what you
# don't need. Relative paths start at this file, and ~ is your home directory.
# docs/configuration.md describes every key.
state_dir: ./state                   # tokens, locks and the record; one gateway owns it

listen:
  http: 127.0.0.1:7420               # HTTP and MCP; port 0 picks a free one
  ssh: 127.0.0.1:7422                # ssh SANDBOX@HOST COMMAND
  # tls_cert: ./tls/cert.pem         # set both before you leave loopback
  # tls_key: ./tls/key.pem

clients:
  - name: agent
    token_env: AGENT_TOKEN           # or token_file; with neither, one is generated
    # ssh_keys: ["ssh-ed25519 AAAA... laptop"]   # lines of .pub files
    docker_socket: ./agent.sock      # for DOCKER_HOST; whoever opens it is this client
    sandboxes: [box, build]          # the first is its default
  - name: reviewer
    sandboxes: [review]
  - name: ops
    token_env: OPS_TOKEN
    operator: true                   # may lock and unlock

policy:                              # for every sandbox, unless its own block differs
  locked: [merge-locked]             # built-in names, or paths of Cedar files
  unlocked: [merge-unlocked]
  protected_branches: [main, master, release/*]
  mode: enforce                      # log_only denies nothing
  allow_secret_files: [testdata/*.pem]

forges:                              # the git gate: the token stays in the gateway
  - url: https://github.com
    token_env: GITHUB_TOKEN
    repositories: [acme/app]
    sandboxes: [box, build]

limits:
  max_output_chars: 30000            # for each stream of a tool result

sandboxes:
  - name: box
    working_dir: /workspace
    env: [GOFLAGS=-mod=mod]
    max_timeout: 30m
    git:                             # used where git has no identity
      name: Build Agent
      email: agent@example.com
    docker:
      container: agent-workspace
      user: "1000:1000"

  - name: build
    working_dir: /home/ubuntu/workspace
    writable: [/home/ubuntu/.cache]  # beside working_dir and the temp directory
    policy:
      unlocked: [topic-branch]       # the other keys come from the block above
    ssh:
      host: ubuntu@build1.example
      identity_file: ~/.ssh/agent_key
      known_hosts_file: ./known_hosts
      ssh_options: [ConnectTimeout=10]

  - name: review
    working_dir: ./workspace         # must not contain this file or state_dir
    policy:
      locked: [read-only]
      unlocked: [read-only]
    local: {}
