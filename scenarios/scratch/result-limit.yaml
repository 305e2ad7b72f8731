name: output up to the limit is whole, and one byte more is cut around a marker
rules: [S5]
window: {polls: 1, interval_ms: 20}
result_limit: 128
cases:
  - middle: 28
    stdout: "0123456789012345678901234567890123456789012345678-............................-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVW"
    kept: 0
  - middle: 29
    stdout: "0123456789012345678901234567890123456789012345678\n[... 31 bytes left out ...]\nabcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVW"
    kept: 1
programs:
  report:
    - out: "0123456789012345678901234567890123456789012345678-"
    - out: {text: ".", times: $middle}
    - out: "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVW"
    - err: "short\n"
actors:
  alice:
    - run: report
      expect: {exit_code: 0, stdout: $stdout, stderr: "short\n", stderr_path: null, lost: null}
    - scratch:
      expect: $kept
