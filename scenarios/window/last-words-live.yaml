name: a result has the last words, although the poll before it had read less for the sink
rules: [S1, L3]
window: {polls: 2, interval_ms: 20}
sink: true
programs:
  build: [{out: "working\n"}, {sleep: 20}, {out: "done\n"}]
actors:
  alice:
    - run: build
      expect: {exit_code: 0, stdout: "working\ndone\n"}
