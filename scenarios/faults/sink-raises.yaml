name: a sink that raises costs no result, and its chunk is not sent again
rules: [L5]
window: {polls: 4, interval_ms: 20}
sink: true
programs:
  build: [{out: "a"}, {err: "e"}, {sleep: 30}, {out: "b"}, {sleep: 20}]
faults:
  - {at: sink, nth: 1}
actors:
  alice:
    - run: build
      expect: {exit_code: 0, stdout: "ab", stderr: "e", lost: null}
    - calls: sink
      expect: 3
