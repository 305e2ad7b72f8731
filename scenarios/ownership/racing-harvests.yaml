name: of two racing harvests, exactly one gets the result
rules: [O3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  build: [{sleep: 50}, {out: "built\n"}]
actors:
  alice:
    - run: build
  left:
    - sleep: 100
    - harvest: alice
      as: left
  right:
    - sleep: 100
    - harvest: alice
      as: right
outcomes:
  - {left: [{exit_code: 0, stdout: "built\n"}], right: []}
  - {left: [], right: [{exit_code: 0, stdout: "built\n"}]}
