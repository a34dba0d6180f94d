ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:stable-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN make build VERSION="$VERSION"

FROM ${BASE_IMAGE}
RUN { [ -e /etc/ssl/certs/ca-certificates.crt ] && command -v ssh; } || { \
        apt-get update && apt-get install -y --no-install-recommends ca-certificates openssh-client && \
        rm -rf /var/lib/apt/lists/*; }
RUN echo 'sandgate:*:10000:10000::/var/lib/sandgate:/bin/false' >>/etc/passwd && echo 'sandgate:x:10000:' >>/etc/group && \
    mkdir -p /var/lib/sandgate && chown 10000:10000 /var/lib/sandgate
COPY LICENSE /usr/share/doc/sandgate/copyright
COPY --from=build /src/bin/sandgate /usr/local/bin/

USER 10000:10000
ENV HOME=/var/lib/sandgate SANDGATE_STATE_DIR=/var/lib/sandgate
VOLUME /var/lib/sandgate
EXPOSE 7420 7422
ENTRYPOINT ["sandgate"]
CMD ["serve", "--config", "/etc/sandgate/sandgate.yaml"]
