name: a release either comes before a command or takes it
rules: [R1, R2]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  server: [{out: "token=abc\n"}, hang]
actors:
  alice:
    - run: server
      as: verdict
  supervisor:
    - release: alice
      as: released
finally:
  - alive: server
    as: alive
outcomes:
  - {released: 0, verdict: {outcome: backgrounded}, alive: 1}
  - {released: 1, verdict: {why: left_the_table, stdout: ""}, alive: 0}
