name: the last wait of a window is followed by a look
rules: [W2]
window: {polls: 1, interval_ms: 20}
programs:
  quick: [{sleep: 10}]
actors:
  alice:
    - run: quick
      expect: {exit_code: 0}
