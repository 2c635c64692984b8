version: "2"
run:
  build-tags: [lab]
  timeout: 15m
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  settings:
    errcheck:
      # Messages to a terminal or into a buffer have nowhere to report a failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
