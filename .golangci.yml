version: "2"

run:
  tests: true
  build-tags: [real]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports run one way: main, app, handlers, middleware.
    depguard:
      rules:
        middleware:
          files: ["${config-path}/middleware/**"]
          deny:
            - {pkg: sluice/handlers, desc: middleware sits below handlers}
            - {pkg: sluice/app, desc: middleware sits below app}
        handlers:
          files: ["${config-path}/handlers/**"]
          deny:
            - {pkg: sluice/app, desc: handlers get their dependencies as arguments}
        app:
          files: ["${config-path}/app/**", "!${config-path}/app/cli/**"]
          deny:
            - {pkg: sluice/app/cli$, desc: "the command line is built on app, never the reverse"}
        product:
          files: ["!$test", "!${config-path}/test/**"]
          deny:
            - {pkg: sluice/test, desc: test support stays out of the binary}
        libraries:
          files: ["!${config-path}/test/bench/baseline/**"]
          deny:
            - {pkg: encoding/json, desc: "there is one JSON library, go-json-experiment/json"}
            - {pkg: go.yaml.in/yaml, desc: "there is one YAML library, goccy/go-yaml"}
    lll:
      line-length: 140
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      # Its defaults, less those that demand a comment on every name.
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
  exclusions:
    # Close, Flush, printing and removing a temporary file need no check.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
