name: only the owner's harvests carry the stream on, each from where the last stopped
rules: [L4, O2]
profile: core
window: {polls: 2, interval_ms: 20}
sink: true
programs:
  server:
    - out: "a"
    - sleep: 50
    - out: "b"
    - sleep: 50
    - out: "c"
    - hang
actors:
  alice:
    - run: server
    - sleep: 40
    - harvest: bob
    - streamed: server
      expect: {out: "a"}
    - harvest: alice
    - streamed: server
      expect: {out: "ab"}
    - sleep: 50
    - harvest: alice
    - harvest: alice
    - streamed: server
      owner: alice
      expect: {out: "abc"}
  bob:
    - sleep: 200
    - streamed: server
      owner: bob
      expect: {out: "", err: ""}
