version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, wastedassign]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
