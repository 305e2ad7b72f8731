name: output is UTF-8, with bad bytes replaced and split characters joined
rules: [S4]
profile: core
window: {polls: 4, interval_ms: 20}
programs:
  printer:
    - out: {hex: "61 ff 00 e2"}
    - err: {hex: "c3"}
    - sleep: 30
    - out: {hex: "80 94"}
actors:
  alice:
    - run: printer
      expect: {exit_code: 0, stdout: "a\uFFFD\0—", stderr: "\uFFFD"}
