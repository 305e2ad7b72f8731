name: each of two racing halts reaches a running command
rules: [H2, H3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      scope: lab/a
  operator:
    - sleep: 30
    - halt: lab
      expect: 1
  watchdog:
    - sleep: 30
    - halt: /
      expect: 1
finally:
  - harvest: alice
    expect: [{outcome: signalled}]
