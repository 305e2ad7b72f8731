name: decoding keeps a byte order mark and every kind of line ending
rules: [S4]
profile: core
window: {polls: 4, interval_ms: 20}
programs:
  printer: [{out: "\uFEFFone\r\ntwo\r"}]
actors:
  alice:
    - run: printer
      expect: {exit_code: 0, stdout: "\uFEFFone\r\ntwo\r"}
