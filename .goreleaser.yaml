version: 2
project_name: kafsck

before:
  hooks:
    - .ci/manuals

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X kafsck/cmd.releaseVersion=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README*
      - docs
      - src: .manuals/completions/*
        dst: completions
        strip_parent: true
      - src: .manuals/man/*
        dst: man
        strip_parent: true

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: kafsck
    section: admin
    description: |-
      fsck for Apache Kafka
      Reads a broker's log directory without the broker, says what is wrong
      and what the broker will do about it, and mends it.
    contents:
      - src: .manuals/man/*
        dst: /usr/share/man/man1/
      - src: .manuals/completions/kafsck.bash
        dst: /usr/share/bash-completion/completions/kafsck
      - src: .manuals/completions/kafsck.fish
        dst: /usr/share/fish/vendor_completions.d/kafsck.fish
      - src: .manuals/completions/kafsck.zsh
        dst: /usr/share/zsh/vendor-completions/_kafsck
        packager: deb
      - src: .manuals/completions/kafsck.zsh
        dst: /usr/share/zsh/site-functions/_kafsck
        packager: rpm
      - src: docs
        dst: /usr/share/doc/kafsck
        type: tree

checksum:
  name_template: checksums.txt

# The files stay in dist/. Nothing is published.
release:
  disable: true
changelog:
  disable: true
