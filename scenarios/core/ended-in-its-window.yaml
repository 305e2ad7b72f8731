name: a harvest leaves a command that has ended to the call that still waits for it
rules: [O4]
profile: core
window: {polls: 4, interval_ms: 20}
sink: true
programs:
  build: [{out: "built\n"}, {sleep: 30}]
faults:
  - {at: sink, stall: 50, nth: 1}
actors:
  alice:
    - run: build
      expect: {exit_code: 0, stdout: "built\n"}
  collector:
    - sleep: 40
    - harvest: alice
      expect: []
