name: a close does not pull the files from under a result that is being read
rules: [R5, S1]
window: {polls: 2, interval_ms: 20}
programs:
  build: [{out: "built\n"}, {sleep: 10}]
actors:
  alice:
    - run: build
      as: verdict
  host:
    - sleep: 10
    - close
finally:
  - scratch:
    expect: 0
outcomes:
  - {verdict: {exit_code: 0, stdout: "built\n", lost: null}}
  - {verdict: {why: left_the_table}}
