name: after a refused look the ending is unknown, and the table is done with the command
rules: [W5, O3]
profile: core
window: {polls: 3, interval_ms: 20}
programs:
  build: [{sleep: 100}]
faults:
  - {at: poll, nth: 1}
actors:
  alice:
    - run: build
      expect: {outcome: unknown, why: wait_refused}
    - standing: /
      expect: []
    - sleep: 150
    - harvest: alice
      expect: []
