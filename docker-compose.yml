# The gateway with two sandboxes: a container and an SSH build host.
# docs/install.md has the settings for clients.
name: sandgate

x-sandbox: &sandbox
  build:
    context: packaging/compose
    args: [SANDBOX_IMAGE]
  init: true

services:
  gateway:
    build:
      context: .
      args: [GO_IMAGE, BASE_IMAGE]
    user: root # until start-gateway has found out whom to run as
    entrypoint: [/etc/sandgate/start-gateway]
    command: [serve, --config, /etc/sandgate/sandgate.yaml]
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    environment: [GITHUB_TOKEN] # for a forge in sandgate.yaml
    ports:
      - 127.0.0.1:7420:7420
      - 127.0.0.1:7422:7422
    networks: [default, build]
    volumes:
      - ./packaging/compose:/etc/sandgate:ro
      - ./.sandgate:/var/lib/sandgate
      - gateway-keys:/keys/gateway
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/run/docker.sock
    healthcheck:
      test: [CMD, sandgate, status, --config, /etc/sandgate/sandgate.yaml]
      interval: 5s
    depends_on:
      workspace: {condition: service_started}
      build: {condition: service_healthy}

  workspace:
    <<: *sandbox
    container_name: sandgate-workspace
    restart: unless-stopped
    network_mode: none # packages and git go through the gateway
    cap_drop: [ALL]
    volumes:
      - workspace:/workspace

  build:
    <<: *sandbox
    user: root # sshd's; commands run as agent
    command: [/usr/sbin/sshd, -D, -e]
    restart: unless-stopped
    networks: [build]
    volumes:
      - build:/workspace
      - build-keys:/keys/build:ro
    healthcheck:
      test: [CMD, grep, -q, ":0016 0*:0000 0A", /proc/net/tcp] # port 22 is listening
      interval: 2s
    depends_on:
      keys: {condition: service_completed_successfully}

  keys:
    <<: *sandbox
    user: root
    command: [make-keys]
    network_mode: none
    volumes:
      - gateway-keys:/keys/gateway
      - build-keys:/keys/build

networks:
  build:
    internal: true

volumes:
  workspace:
  build:
  gateway-keys:
  build-keys:
