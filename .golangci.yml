version: "2"
run:
  build-tags: [interop]
  timeout: 10m
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
