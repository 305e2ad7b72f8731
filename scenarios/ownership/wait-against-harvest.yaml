name: a wait and a harvest that race deliver the result once
rules: [C3, O3]
window: {polls: 1, interval_ms: 20}
programs:
  build: [{sleep: 30}, {out: "built\n"}]
actors:
  alice:
    - run: build
    - wait: build
      as: waited
  collector:
    - sleep: 30
    - harvest: alice
      as: harvested
outcomes:
  - {waited: {exit_code: 0, stdout: "built\n"}, harvested: []}
  - {waited: {why: left_the_table, stdout: ""}, harvested: [{stdout: "built\n"}]}
