version: "2"
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - errorlint
  - gocritic
  - intrange
  - misspell
  - modernize
  - nilerr
  - noctx
  - nolintlint
  - revive
  - thelper
  - unconvert
  - unparam
  - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      tb: {name: false}
  exclusions:
    presets: [std-error-handling]
    rules:
    # go-nvml's interfaces choose these names.
    - {path: pkg/mig/emulator, text: "var-naming: method Get"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/migslice/migslice]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
