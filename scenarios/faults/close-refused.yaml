name: a close does not wait for what it was refused
rules: [R5]
window: {polls: 1, interval_ms: 20}
cases:
  - {at: kill, alive: 1, directories: 0, returns_at: 21}
  - {at: remove, alive: 0, directories: 1, returns_at: 23}
  - {at: poll, alive: 0, directories: 0, returns_at: 23}
programs:
  server: [hang]
faults:
  - {at: $at, actor: host}
actors:
  alice:
    - run: server
  host:
    - sleep: 21
    - close
    - alive: server
      expect: $alive
    - scratch:
      expect: $directories
    - now:
      expect: $returns_at
