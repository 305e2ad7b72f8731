name: the tool gives a killed command an outcome, and no exit code
rules: [T1, H4]
profile: core
window: {polls: 10, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - exec: server
      expect: {outcome: signalled, exit_code: null}
  operator:
    - sleep: 50
    - halt: main
      expect: 1
