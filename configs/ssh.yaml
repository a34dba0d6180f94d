# One SSH host, behind the merge lock:
#   sandgate serve --config configs/ssh.yaml
# The clients "agent" and "operator" get generated tokens.
# docs/configuration.md describes every key. Add forges (docs/git-gate.md) to
# make the lock a guarantee.
sandboxes:
  - name: build
    working_dir: /home/ubuntu/workspace   # required, and absolute
    ssh:
      host: ubuntu@build1.example         # or an alias from ssh_config
      # identity_file: ~/.ssh/agent_key   # default: ssh-agent, then the usual key files
      ssh_options: [ConnectTimeout=10]    # checked against the allowlist
