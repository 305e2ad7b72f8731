name: a kept output that a release could not remove goes with the close
rules: [S5, R5]
window: {polls: 1, interval_ms: 20}
result_limit: 128
programs:
  flood: [{out: {text: "x", times: 500}}]
faults:
  - {at: remove, nth: 1}
actors:
  alice:
    - run: flood
    - release: alice
    - close
    - scratch:
      expect: 0
