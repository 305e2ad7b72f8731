name: a second truncation is noticed when the file shrinks
rules: [S6, L3]
window: {polls: 4, interval_ms: 20}
sink: true
programs:
  script: [{reopen: out}, {out: "first\n"}, {sleep: 30}, {reopen: out}, {out: "2\n"}, hang]
actors:
  alice:
    - run: script
    - streamed: script
      expect: {out: "first\n2\n"}
