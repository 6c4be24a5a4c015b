# A trial build of everything: goreleaser release --snapshot --clean
# With WITH_POSTGRESQL=1 it adds archives that carry PostgreSQL, for which see scripts/bundle-postgres.
version: 2
project_name: queqiao

builds:
  # The version is the Git tag, which the Go toolchain stamps in by itself.
  - &build
    id: plain
    main: ./cmd/queqiao
    env: [CGO_ENABLED=0, GOWORK=off]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
  - <<: *build
    id: with-postgresql
    skip: '{{ not (isEnvSet "WITH_POSTGRESQL") }}'
    hooks:
      post: scripts/bundle-postgres {{ .Os }} {{ .Arch }} dist/postgresql/{{ .Os }}_{{ .Arch }}

archives:
  - id: plain
    ids: [plain]
    formats: [tar.gz]
    format_overrides: &zip
      - {goos: windows, formats: [zip]}
    # Root's tar keeps an archive's owners, so the builder's id would hand the programs to some local user.
    builds_info: &root {owner: root, group: root}
    files: [LICENSE, "*.md", docs, examples, proto/queqiao/v1, deploy/grafana, deploy/nats, deploy/systemd]
  # Needs no network to start.
  - id: with-postgresql
    ids: [with-postgresql]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}_with-postgresql"
    formats: [tar.gz]
    format_overrides: *zip
    builds_info: *root
    files:
      - LICENSE
      - "*.md"
      - docs
      - examples
      - {src: "dist/postgresql/{{ .Os }}_{{ .Arch }}", dst: postgresql, info: *root}

nfpms:
  - formats: [deb]
    ids: [plain]
    description: Gives Xiaozhi voice agents the tools of any MCP server or HTTP API
    maintainer: The Queqiao authors
    license: MIT
    section: net
    dependencies: [adduser, ca-certificates]
    # Without it, the first start downloads PostgreSQL.
    recommends: [postgresql]
    contents:
      - {src: deploy/systemd/queqiao.service, dst: /usr/lib/systemd/system/queqiao.service}
      - src: deploy/systemd/queqiao.env
        dst: /etc/queqiao/queqiao.env
        type: config|noreplace
        file_info: {mode: 0600}
      - {src: LICENSE, dst: /usr/share/doc/queqiao/copyright}
    scripts:
      postinstall: deploy/deb/postinst
      preremove: deploy/deb/prerm

checksum:
  name_template: checksums.txt
