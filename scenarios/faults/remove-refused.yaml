name: a refused removal costs no result, and close tries again
rules: [S1, R5]
window: {polls: 1, interval_ms: 20}
programs:
  echo: [{out: "hi\n"}]
faults:
  - {at: remove, nth: 1}
actors:
  alice:
    - run: echo
      expect: {exit_code: 0, stdout: "hi\n", lost: null}
    - scratch:
      expect: 1
    - close
    - scratch:
      expect: 0
