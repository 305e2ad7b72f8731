name: a halt counts a command that has ended, and leaves its ending alone
rules: [H2]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  build: [{sleep: 50}, {out: "built\n"}, {exit: 3}]
actors:
  alice:
    - run: build
      expect: {outcome: backgrounded}
    - sleep: 100
    - halt: /
      expect: 1
    - halt: /
      expect: 1
    - harvest: alice
      expect: [{exit_code: 3, stdout: "built\n"}]
    - halt: /
      expect: 0
