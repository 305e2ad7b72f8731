name: a caller that was held up still gets all its polls
rules: [W2]
window: {polls: 3, interval_ms: 20}
programs:
  build: [{sleep: 550}]
faults:
  - {at: poll, nth: 1, stall: 500}
actors:
  alice:
    - run: build
      expect: {exit_code: 0}
