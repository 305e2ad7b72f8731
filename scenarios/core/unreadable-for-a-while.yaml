name: after a harvest whose reads fail, the next goes on where the stream had got to
rules: [L3]
profile: core
window: {polls: 0}
sink: true
programs:
  server: [{out: "one\n"}, {sleep: 20}, {out: "two\n"}, hang]
faults:
  - {at: read, actor: unlucky}
actors:
  alice:
    - run: server
    - sleep: 10
    - harvest: alice
    - sleep: 30
    - harvest: alice
    - sleep: 10
    - harvest: alice
    - streamed: server
      expect: {out: "one\ntwo\n"}
  unlucky:
    - sleep: 30
    - harvest: alice
      expect: []
