name: a result that lacks what a truncation wiped says so
rules: [S6]
window: {polls: 1, interval_ms: 20}
programs:
  script: [{out: old}, {sleep: 30}, {reopen: out}, {out: "x\n"}]
actors:
  alice:
    - run: script
    - sleep: 50
    - harvest: alice
      expect: [{exit_code: 0, stdout: "x\n", lost: rewritten}]
