name: a command that ends inside the window settles and leaves nothing behind
rules: [W1, W2, W5, S1]
profile: core
window: {polls: 3, interval_ms: 20}
cases:
  - {code: 0}
  - {code: 137}  # an exit code, although shells use it for a signal
programs:
  check:
    - out: "checked\n"
    - err: "1 warning\n"
    - exit: $code
actors:
  alice:
    - run: check
      expect: {exit_code: $code, stdout: "checked\n", stderr: "1 warning\n", handle: null, lost: null}
    - standing: /
      expect: []
    - harvest: alice
      expect: []
    - scratch:
      expect: 0
