name: a released owner's later command runs as usual
rules: [R1]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  old: [{out: "old\n"}, hang]
  new: [{sleep: 50}, {out: "new\n"}]
actors:
  alice:
    - run: old
    - release: alice
      expect: 1
    - sleep: 10
    - run: new
      expect: {outcome: backgrounded}
    - sleep: 100
    - harvest: alice
      expect: [{what: new, exit_code: 0, stdout: "new\n"}]
