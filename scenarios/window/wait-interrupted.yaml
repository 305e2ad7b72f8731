name: Ctrl-C in a wait leaves the command running and its live output flowing
rules: [C3, L4]
window: {polls: 1, interval_ms: 20}
sink: true
programs:
  server:
    - sleep: 25
    - out: "a"
    - sleep: 25
    - out: "b"
    - hang
faults:
  - {at: wait, actor: alice, nth: 3, interrupt: true}
actors:
  alice:
    - run: server
    - wait: server
      window: {polls: 3, interval_ms: 20}
      expect: {error: interrupted}
    - sleep: 50
    - harvest: alice
      expect: []
    - streamed: server
      expect: {out: "ab"}
    - alive: server
      expect: 1
