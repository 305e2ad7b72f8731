name: a result goes to a harvest or to a release, never to both
rules: [R1, O3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  build: [{sleep: 30}, {out: "built\n"}]
actors:
  alice:
    - run: build
    - sleep: 30
    - harvest: alice
      as: rows
  supervisor:
    - sleep: 50
    - release: alice
      as: released
outcomes:
  - {released: 0, rows: [{stdout: "built\n"}]}
  - {released: 1, rows: []}
