version: v2
modules:
  - path: .
    # The calls between servers are not promised to clients.
    excludes: [quadrat/internal]
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [FILE]
