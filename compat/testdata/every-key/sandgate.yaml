# Every released key. The file is only loaded, so nothing that it names is contacted.
state_dir: ./state
listen:
  http: 127.0.0.1:0
  ssh: 127.0.0.1:0
  tls_cert: ./cert.pem
  tls_key: ./key.pem
  allow_plain_http: false
  allowed_origins: [https://app.example]
log: {format: json, level: debug}
audit: {max_file_bytes: 1000000, max_files: 4, keep_for: 24h}
limits:
  max_body_bytes: 1000000
  max_output_chars: 1000
  job_timeout: 1h
  job_buffer_bytes: 1000000
  max_jobs: 4
  session_idle: 1h
  max_sessions: 4
  max_sandboxes_per_client: 4
  max_concurrent_calls: 4
  max_calls_per_second: 4
  drain_time: 1s
policy: &policy
  locked: [merge-locked]
  unlocked: [merge-unlocked]
  protected_branches: [main]
  mode: enforce
  disable_rules: [forbid_git_push]
  allow_secret_files: [testdata/*.pem]
  wrappers: [{command: mytool run, value_flags: [--profile], operands: 1}]
clients:
  - {name: operator, operator: true, token_file: ./token}
  - name: agent
    token_env: CLIENT_TOKEN
    sandboxes: [box]
    templates: [small]
    docker_socket: ./agent.sock
    ssh_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGC06lQYnnFGeq+XXeUiWV3Vq5cTGgf9pIUA5hP7aGeF test]
sandboxes:
  - name: container
    docker: {container: box, user: 1000, host: "unix:///srv/sandgate/engine.sock"}
    <<: &shared
      working_dir: /workspace
      lock: unlocked
      env: [NAME=value]
      pass_env: [GH_TOKEN]
      secret_env: [API_KEY]
      writable: [/cache]
      spawn_check: require
      allow_hosts: [registry.example]
      shell: bash -o pipefail
      runner_path: /opt/sandgate-runner
      max_timeout: 1h
      git: {name: Agent, email: agent@mail.example}
      policy: *policy
  - name: host
    working_dir: /workspace
    ssh:
      host: agent@host.example
      port: 2222
      identity_file: ./identity
      known_hosts_file: ./known_hosts
      config_file: ./ssh_config
      allow_unknown_hosts: false
      ssh_options: [ConnectTimeout=5]
      allow_unsafe_ssh_options: false
  - name: box
    working_dir: ./box
    local: {network: none, readable: [./shared], unconfined: false}
templates:
  - name: small
    <<: *shared
    image: busybox
    user: 1000
    host: unix:///srv/sandgate/engine.sock
    network: none
    mounts:
      - {directory: /srv/shared, target: /shared}
      - {volume: cache, target: /cache, writable: true}
    memory: 1g
    cpus: 0.5
    processes: 100
    size_limit: 1g
    stop_after: 1h
    remove_after: 24h
forges:
  - url: https://git.example
    api_url: https://git.example/api/v3
    token_env: FORGE_TOKEN
    username: agent
    ca_file: ./cert.pem
    repositories: [acme/app]
    sandboxes: [box]
    templates: [small]
  - {url: "https://other.example", token_file: ./token, repositories: [acme/*]}
