name: the stream starts again after the command truncates its file
rules: [S6, L3]
window: {polls: 5, interval_ms: 20}
sink: true
cases:
  - {new: "a longer line\n", streamed: "old\na longer line\n"}
  - {new: "x\n", streamed: "old\nx\n"}
programs:
  script: [{out: "old\n"}, {sleep: 30}, {reopen: out}, {out: $new}, hang]
actors:
  alice:
    - run: script
    - streamed: script
      expect: {out: $streamed}
