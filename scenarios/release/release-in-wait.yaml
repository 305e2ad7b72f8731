name: a release ends a wait with no output
rules: [C3, R1]
window: {polls: 1, interval_ms: 20}
programs:
  server: [{out: "token=abc\n"}, hang]
actors:
  alice:
    - run: server
    - wait: server
      expect: {why: left_the_table, stdout: ""}
  supervisor:
    - sleep: 30
    - release: alice
      expect: 1
