# The released binary wrote ./state with this file. Its tokens and keys open nothing else.
state_dir: ./state
listen: {http: "127.0.0.1:0", ssh: "127.0.0.1:0"}
audit: {max_file_bytes: 4096, keep_for: 876000h}
clients:
  - {name: operator, operator: true}
  - {name: agent, sandboxes: [unlocked, locked, timed, expired], templates: [small]}
  - {name: rival, sandboxes: ["*"]}
sandboxes:
  - {name: unlocked, working_dir: ./box, local: {}}
  - {name: locked, working_dir: ./box, local: {}, lock: unlocked}
  - {name: timed, working_dir: ./box, local: {}}
  - {name: expired, working_dir: ./box, local: {}, lock: unlocked}
templates:
  - {name: small, image: busybox, host: "unix:///srv/sandgate/engine.sock", remove_after: 876000h}
