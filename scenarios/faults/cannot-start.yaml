name: a command that cannot start raises, uses up its id and leaves nothing
rules: [W6, A3, A4]
window: {polls: 1, interval_ms: 20}
cases:
  - {at: spawn, code: E_TOOL_UNAVAILABLE}
  - {at: scratch, code: E_STORAGE_FATAL}
programs:
  server: [hang]
faults:
  - {at: $at, nth: 1}
actors:
  alice:
    - run: server
      expect: {error: $code}
    - standing: /
      expect: []
    - scratch:
      expect: 0
    - release: alice
      expect: 0
    - run: server
      expect: {handle: bg-2}
