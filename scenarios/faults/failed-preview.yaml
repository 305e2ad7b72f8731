name: a failed read skips one stream for one poll, and moves no offset
rules: [L3]
window: {polls: 1, interval_ms: 20}
sink: true
programs:
  server: [{out: "up\n"}, {err: "warning\n"}, hang]
faults:
  - {at: read, stream: out, nth: 1}
actors:
  alice:
    - run: server
    - streamed: server
      expect: {out: "", err: "warning\n"}
    - harvest: alice
    - streamed: server
      expect: {out: "up\n", err: "warning\n"}
