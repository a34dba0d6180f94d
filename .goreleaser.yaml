# make dist runs this. docs/install.md says what it makes.
version: 2
project_name: sandgate

before:
  hooks:
    - make dist-files

snapshot:
  version_template: '{{ trimprefix (envOrDefault "VERSION" .Version) "v" }}'

builds:
  - main: ./cmd/sandgate
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    tags: [bundled]
    flags: [-trimpath]
    ldflags: -s -w -X github.com/sandgate/sandgate/internal/cli.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: sandgate_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - docs/*
      - configs/*.yaml
      - {src: bin/completions, dst: completions}
      - {src: bin/runners, dst: runners}

nfpms:
  - formats: [deb]
    file_name_template: sandgate_{{ .Version }}_{{ .Arch }}
    description: Gateway between coding agents and their sandboxes
    maintainer: The Sandgate authors
    license: Apache-2.0
    section: devel
    dependencies: [ca-certificates, passwd]
    recommends: [git, openssh-client]
    scripts:
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
      postremove: packaging/deb/postrm
    contents:
      - {src: packaging/deb/sandgate.service, dst: /usr/lib/systemd/system/sandgate.service, file_info: {mode: 0644}}
      - {src: packaging/deb/sandgate.yaml, dst: /etc/sandgate/sandgate.yaml, type: config|noreplace, file_info: {mode: 0644}}
      - {src: bin/runners, dst: /usr/lib/sandgate/runners, type: tree}
      - {src: bin/completions/sandgate.bash, dst: /usr/share/bash-completion/completions/sandgate}
      - {src: bin/completions/sandgate.zsh, dst: /usr/share/zsh/vendor-completions/_sandgate}
      - {src: bin/completions/sandgate.fish, dst: /usr/share/fish/vendor_completions.d/sandgate.fish}
      - {src: LICENSE, dst: /usr/share/doc/sandgate/copyright}
      - {src: README.md, dst: /usr/share/doc/sandgate/README.md}
      - {src: docs/*, dst: /usr/share/doc/sandgate/docs/}
      - {src: configs/*.yaml, dst: /usr/share/doc/sandgate/configs/}

checksum:
  name_template: checksums.txt
