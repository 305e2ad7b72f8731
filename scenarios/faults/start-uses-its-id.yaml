name: a command that cannot start raises, and its id stays used
rules: [W6, A3, A4]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  missing: []
  server: [hang]
faults:
  - {at: spawn, program: missing}
actors:
  alice:
    - run: missing
      expect: {error: E_TOOL_UNAVAILABLE}
    - run: server
      expect: {handle: bg-2}
