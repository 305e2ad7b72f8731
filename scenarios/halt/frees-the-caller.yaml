name: a halt gets a caller out of a hung command within one interval
rules: [H1, H4, W5]
profile: core
window: {polls: 50, interval_ms: 20}
programs:
  hung: [{out: "connecting\n"}, hang]
actors:
  alice:
    - run: hung
      scope: lab/room1
      expect: {outcome: signalled, exit_code: null, stdout: "connecting\n"}
  operator:
    - sleep: 30
    - halt: lab
      expect: 1
    - sleep: 25
    - standing: /
      expect: []
