name: a harvest passes over a command in its window, and over a delegated run
rules: [O1, O4]
profile: core
window: {polls: 4, interval_ms: 20}
programs:
  build: [{sleep: 30}, {out: "built\n"}]
actors:
  alice:
    - run: build
      expect: {exit_code: 0, stdout: "built\n"}
  collector:
    - sleep: 10
    - enrol: helper
    - sleep: 20
    - harvest: alice
      expect: []
finally:
  - standing: /
    expect: [{what: helper, kind: run}]
