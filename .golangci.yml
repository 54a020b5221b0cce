version: "2"

run:
  allow-parallel-runners: true
  relative-path-mode: gomod

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, revive, unconvert, unparam]

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^rebuild/internal/(durable|faultydisk)/|^testdata/|_test\.go$
        linters: [forbidigo]
      # The file system itself, /proc, and files that are no node's: settings, listings and outputs.
      - path: ^format/logdir/(fs|disk_unix|usage)\.go$|^verify/cluster/running\.go$|^cmd/(paths|diff|repair|cluster_collect)\.go$|^rebuild/private_file\.go$
        text: through logdir.FS
        linters: [forbidigo]

  settings:
    gocritic:
      disabled-checks:
        - appendAssign # Kafka's records are built by appending to a prefix
        - mapKey # tests pass stray spaces on purpose

    nolintlint:
      require-explanation: true
      require-specific: true

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Open|OpenFile|OpenRoot|DirFS|ReadFile|ReadDir|Stat|Lstat)$|^filepath\.(Walk|WalkDir|Glob)$
          msg: read a node's files through logdir.FS
        - pattern: ^os\.((File|Root)\.)?(WriteFile|Create|CreateTemp|Rename|Remove|RemoveAll|Mkdir|MkdirAll|MkdirTemp|CopyFS|Link|Symlink|Truncate|Chmod|Chown|Lchown|Chtimes|WriteAt)$
          msg: only package durable changes files
        - pattern: ^(os|syscall|unix)\.O_(WRONLY|RDWR|APPEND|CREATE?|TRUNC)$
          msg: only package durable opens files for writing
        - pattern: ^(syscall|unix)\.(Creat|Rename|Unlink|Rmdir|Mkdir|Link|Symlink|Truncate|Ftruncate|Fallocate|Pwrite|[FL]?[Cc]h(mod|own)|Utimes)
          msg: only package durable changes files

    # What each layer may import of this module. Tests may import anything.
    depguard:
      rules:
        text:
          list-mode: lax
          files: ["${base-path}/format/text/**", "!$test"]
          allow: [kafsck/format/text]
          deny: &other-layers
            - pkg: kafsck
              desc: data flows one way, from format through verify and rebuild to cmd
        batch:
          list-mode: lax
          files: ["${base-path}/format/batch/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/batch]
          deny: *other-layers
        index:
          list-mode: lax
          files: ["${base-path}/format/index/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/index, kafsck/format/batch]
          deny: *other-layers
        state:
          list-mode: lax
          files: ["${base-path}/format/state/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/state]
          deny: *other-layers
        schema:
          list-mode: lax
          files: ["${base-path}/format/schema/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/schema]
          deny: *other-layers
        segment:
          list-mode: lax
          files: ["${base-path}/format/segment/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/segment, kafsck/format/batch, kafsck/format/index]
          deny: *other-layers
        logdir:
          list-mode: lax
          files: ["${base-path}/format/logdir/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/logdir, kafsck/format/segment, kafsck/format/state, kafsck/format/batch, kafsck/format/index]
          deny: *other-layers
        kraft-and-remote: # below the view, which reads them
          list-mode: lax
          files: ["${base-path}/format/kraft/**", "${base-path}/format/remote/**", "!$test"]
          allow: [kafsck/format/text, kafsck/format/batch, kafsck/format/index, kafsck/format/segment, kafsck/format/state, kafsck/format/schema, kafsck/format/logdir]
          deny: *other-layers
        format: # all of it, format/broker included
          list-mode: lax
          files: ["${base-path}/format/**", "!$test"]
          allow: [kafsck/format]
          deny: *other-layers
        dump:
          list-mode: lax
          files: ["${base-path}/dump/**", "!$test"]
          allow: [kafsck/format, kafsck/dump]
          deny: *other-layers
        dump-parts:
          list-mode: lax
          files: ["${base-path}/dump/internal/**", "!$test"]
          allow: [kafsck/format, kafsck/dump/internal]
          deny: *other-layers
        verify:
          list-mode: lax
          files: ["${base-path}/verify/**", "!$test"]
          allow: [kafsck/format, kafsck/verify]
          deny: *other-layers
        one-node: # knows nothing of replicas and clusters
          list-mode: lax
          files: ["${base-path}/verify/*.go", "${base-path}/verify/internal/**", "!$test"]
          allow: [kafsck/format, kafsck/verify/internal]
          deny: *other-layers
        rebuild:
          list-mode: lax
          files: ["${base-path}/rebuild/**", "!$test", "!**/faultydisk/**"] # that one serves tests
          allow: [kafsck/format, kafsck/verify, kafsck/rebuild]
          deny: *other-layers
        writers: # know nothing of findings and plans
          list-mode: lax
          files: ["${base-path}/rebuild/internal/{durable,overlay,journal,rescue}/**", "!$test"]
          allow: [kafsck/format, kafsck/rebuild/internal/durable, kafsck/rebuild/internal/overlay]
          deny: *other-layers
        planners: # draft changes, and apply none
          list-mode: lax
          files: ["${base-path}/rebuild/internal/{plan,logfix,txn,statefix,donor}/**", "!$test"]
          allow: [kafsck/format, kafsck/verify, kafsck/rebuild/internal/plan, kafsck/rebuild/internal/txn, kafsck/rebuild/internal/donor, kafsck/rebuild/internal/overlay, kafsck/rebuild/internal/durable]
          deny: *other-layers
        cmd:
          list-mode: lax
          files: ["${base-path}/cmd/**", "!$test"]
          allow: [kafsck/format, kafsck/dump, kafsck/verify, kafsck/rebuild, kafsck/cmd]
          deny: *other-layers
        term:
          list-mode: lax
          files: ["${base-path}/cmd/internal/{term,flags}/**", "!$test"]
          allow: [kafsck/format]
          deny: *other-layers
