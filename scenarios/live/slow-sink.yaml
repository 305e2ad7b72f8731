name: a slow sink does not hold up a halt
rules: [L5, H4]
profile: core
window: {polls: 3, interval_ms: 20}
sink: true
programs:
  server: [{out: "up\n"}, hang]
faults:
  - {at: sink, stall: 100}
actors:
  alice:
    - run: server
      expect: {outcome: signalled, stdout: "up\n"}
  operator:
    - sleep: 30
    - halt: /
      expect: 1
    - now:
      expect: 30
