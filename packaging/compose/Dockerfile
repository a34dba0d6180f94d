# The sandboxes of docker-compose.yml. Any image that is based on Debian will do.
ARG SANDBOX_IMAGE=buildpack-deps:stable
FROM ${SANDBOX_IMAGE}

RUN { command -v git && command -v sshd; } || { \
        apt-get update && apt-get install -y --no-install-recommends git openssh-server && \
        rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*; }
RUN echo 'agent:*:10001:10001::/home/agent:/bin/bash' >>/etc/passwd && echo 'agent:x:10001:' >>/etc/group && \
    mkdir -p /home/agent /workspace /run/sshd && chown 10001:10001 /home/agent /workspace
COPY sshd_config /etc/ssh/sshd_config
COPY make-keys /usr/local/bin/

USER agent
WORKDIR /workspace
CMD ["sleep", "infinity"]
