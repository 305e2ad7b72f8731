name: a harvest that races the exit gets the whole output, then or later
rules: [O3, S1]
profile: core
window: {polls: 0, interval_ms: 20}
programs:
  build: [{sleep: 50}, {out: "built\n"}]
actors:
  alice:
    - run: build
    - sleep: 50
    - harvest: alice
      as: first
finally:
  - harvest: alice
    as: second
outcomes:
  - {first: [{stdout: "built\n"}], second: []}
  - {first: [], second: [{stdout: "built\n"}]}
