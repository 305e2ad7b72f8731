name: a halt that comes while the command is being spawned counts it and stops it
rules: [H3]
window: {polls: 3, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: spawn, stall: 50}
actors:
  alice:
    - run: server
      expect: {outcome: signalled}
  operator:
    - sleep: 10
    - halt: /
      expect: 1
